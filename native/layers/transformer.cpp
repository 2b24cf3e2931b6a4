#include "layers/transformer.h"

#include <ATen/ops/cat.h>

#include "ops/attention.h"

namespace speechtok {

ops::Linear read_query_key_value(const Weights& block) {
  std::vector<at::Tensor> matrices;
  std::vector<at::Tensor> biases;
  for (const char* name : {"query", "key", "value"}) {
    const auto layer = block.scope(name);
    matrices.push_back(layer.read("weight"));
    biases.push_back(layer.has("bias") ? layer.read("bias") : matrices.back().new_zeros({matrices.back().size(0)}));
  }
  return {at::cat(matrices), at::cat(biases), block.target()};
}

// Attention's projections are a third of the arithmetic, and in 8 bits would give most of the error.
Transformer::Block::Block(const Weights& weights, const Settings& settings)
    : target_(weights.target()),
      heads_(settings.integer("heads")),
      pre_norm_(settings.flag("preNorm")),
      activation_(ops::activation_named(settings.text("activation"))),
      attention_norm_(ops::Norm::layer(weights.scope("attention_norm"), settings.number("normEps"))),
      feed_forward_norm_(ops::Norm::layer(weights.scope("feed_forward_norm"), settings.number("normEps"))),
      query_key_value_(read_query_key_value(weights.in_16_bits())),
      output_(weights.scope("output").in_16_bits()),
      expand_(weights.scope("expand"), pre_norm_ ? &feed_forward_norm_ : &attention_norm_),
      contract_(weights.scope("contract")) {
  if (weights.has("gate_scale")) gate_.emplace(weights);
  if (const auto filters = weights.read_optional("value_filter"); filters.defined()) {
    value_filter_.emplace(filters, at::Tensor(), /*pad_before=*/filters.size(2) / 2, target_);
  }
}

at::Tensor Transformer::Block::operator()(const Packed& frames, const Positions& positions) const {
  auto x = frames.rows;
  if (pre_norm_) {
    x = add_attention(x, frames.with(attention_norm_(x)), positions);
    return expand_.feed(contract_, x, feed_forward_norm_(x), activation_);
  }
  x = attention_norm_(add_attention(x, frames, positions));
  return feed_forward_norm_(expand_.feed(contract_, x, x, activation_));
}

at::Tensor Transformer::Block::add_attention(const at::Tensor& residual, const Packed& frames,
                                             const Positions& positions) const {
  std::optional<ops::RelativeBias> bias;
  if (gate_) bias = {positions.bias_table, (*gate_)(frames.rows)};
  const Packed projected = frames.with(query_key_value_(frames.rows));
  if (positions.rotation) positions.rotation->turn_queries_and_keys(projected.rows);
  const auto attended = ops::attention(projected, heads_, {.bias = bias}, target_);
  if (!value_filter_) return output_.add_to(residual, attended);
  const auto values = projected.rows.chunk(3, /*dim=*/1).back();
  return output_.add_to((*value_filter_)(frames.with(values)).add_(values).add_(residual), attended);
}

Transformer::Transformer(const Weights& weights, const Settings& settings)
    : output_norm_(ops::Norm::optional_layer(weights.scope("output_norm"), settings.number("normEps"))),
      chosen_(settings) {
  if (weights.has("relative_bias")) buckets_.emplace(weights, settings.integer("maxDistance"));
  if (settings.has("rotaryBase")) {
    rotary_frequencies_ = Rotation::frequencies(settings.integer("headWidth"), settings.number("rotaryBase"));
  }
  const int64_t count = settings.integer("blocks");
  for (int64_t index = 0; index < count; ++index) {
    // Later blocks smooth over the rounding of earlier ones. In 8 bits, the last third would double the error.
    const Weights own = 3 * index < 2 * count ? weights : weights.in_16_bits();
    blocks_.emplace_back(own.scope("blocks", index), settings);
  }
}

Packed Transformer::operator()(Packed frames) const {
  Positions positions;
  if (buckets_) positions.bias_table = buckets_->table(frames.longest());
  if (rotary_frequencies_.defined()) {
    positions.rotation.emplace(Rotation::steps_within(frames.lengths()), rotary_frequencies_, Rotation::Pairs::kHalves,
                               frames.rows.device());
  }
  ChosenLayers chosen = chosen_;
  for (const auto& block : blocks_) {
    frames.rows = block(frames, positions);
    chosen.take(frames.rows);
  }
  return frames.with(chosen.finish(output_norm_ ? (*output_norm_)(frames.rows) : frames.rows));
}

}  // namespace speechtok
