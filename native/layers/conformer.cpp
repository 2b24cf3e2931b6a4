#include "layers/conformer.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/glu.h>

#include <algorithm>

#include "layers/chosen_layers.h"
#include "layers/transformer.h"
#include "ops/attention.h"
#include "ops/depthwise_conv.h"

namespace speechtok {
namespace {

using filterbank::Kaldi;

constexpr int64_t kRowValues = Conformer::kRowValues;

/// A clip with an odd number of filterbank frames ends in half a row. The original masks that row but keeps it: it
/// enters as zeros and is no key, yet it attends to the others and yields a frame.
struct Mask {
  at::Tensor rows;                  // int64, the masked rows of the batch
  std::vector<int64_t> key_counts;  // For each segment

  at::Tensor zeroed(const at::Tensor& frames) const { return frames.index_fill_(/*dim=*/0, rows, 0); }
};

ops::Norm read_norm(const Weights& weights, const std::string& name, const Settings& settings) {
  return ops::Norm::layer(weights.scope(name), settings.number("normEps"));
}

class HalfFeedForward {
 public:
  HalfFeedForward(const Weights& weights, const Settings& settings)
      : activation_(ops::activation_named(settings.text("activation"))),
        norm_(read_norm(weights, "norm", settings)),
        expand_(weights.scope("expand")),
        contract_(weights.read("contract.weight") / 2, weights.read("contract.bias") / 2, weights.target()) {}

  at::Tensor operator()(const at::Tensor& x) const { return expand_.feed(contract_, x, norm_(x), activation_); }

 private:
  ops::Activation activation_;
  ops::Norm norm_;
  ops::Linear expand_;
  ops::Linear contract_;
};

class SelfAttention {
 public:
  SelfAttention(const Weights& weights, const Settings& settings)
      : target_(weights.target()),
        heads_(settings.integer("heads")),
        norm_(read_norm(weights, "attention_norm", settings)),
        query_key_value_(read_query_key_value(weights)),
        distances_{weights.read("distances"), settings.integer("leftDistance")},
        output_(weights.scope("output")) {}

  at::Tensor operator()(const Packed& x, const Mask& mask) const {
    const ops::AttentionOptions options{.relative_keys = distances_, .key_counts = mask.key_counts};
    return output_.add_to(x.rows, ops::attention(x.with(query_key_value_(norm_(x.rows))), heads_, options, target_));
  }

 private:
  Target target_;
  int64_t heads_;
  ops::Norm norm_;
  ops::Linear query_key_value_;
  ops::RelativeKeys distances_;
  ops::Linear output_;
};

class Convolution {
 public:
  Convolution(const Weights& weights, const Settings& settings)
      : activation_(ops::activation_named(settings.text("activation"))),
        norm_(read_norm(weights, "norm", settings)),
        expand_(weights.read("expand.weight").squeeze(2), {}, weights.target()),
        depthwise_(read_causal(weights)),
        depthwise_norm_(read_norm(weights, "depthwise_norm", settings)),
        output_(weights.read("output.weight").squeeze(2), {}, weights.target()) {}

  at::Tensor operator()(const Packed& x, const Mask& mask) const {
    const auto gated = at::glu(expand_(mask.zeroed(norm_(x.rows))));
    return output_.add_to(x.rows, depthwise_norm_(depthwise_(x.with(gated)), activation_));
  }

 private:
  static ops::DepthwiseConv read_causal(const Weights& weights) {
    const auto filters = weights.read("depthwise.weight");
    return {filters, {}, /*pad_before=*/filters.size(2) - 1, weights.target()};
  }

  ops::Activation activation_;
  ops::Norm norm_;
  ops::Linear expand_;
  ops::DepthwiseConv depthwise_;
  ops::Norm depthwise_norm_;
  ops::Linear output_;
};

/// Each part adds to its own input.
class ConformerBlock {
 public:
  ConformerBlock(const Weights& weights, const Settings& settings)
      : first_half_(weights.scope("feed_forward1"), settings),
        attention_(weights, settings),
        convolution_(weights.scope("conv"), settings),
        second_half_(weights.scope("feed_forward2"), settings),
        norm_(read_norm(weights, "norm", settings)) {}

  /// x: [time, width] per segment. Returns [rows, width].
  at::Tensor operator()(Packed x, const Mask& mask) const {
    x.rows = first_half_(x.rows);
    x.rows = attention_(x, mask);
    x.rows = convolution_(x, mask);
    return norm_(second_half_(x.rows));
  }

 private:
  HalfFeedForward first_half_;
  SelfAttention attention_;
  Convolution convolution_;
  HalfFeedForward second_half_;
  ops::Norm norm_;
};

/// chunks: filterbank frames, flat. Returns [time, kRowValues] per segment.
std::pair<Packed, Mask> pair_frames(const Packed& chunks) {
  std::vector<at::Tensor> parts;
  std::vector<int64_t> offsets{0};
  std::vector<int64_t> masked;
  std::vector<int64_t> key_counts;
  const auto half_row = chunks.rows.new_zeros({Kaldi::kBands});
  for (size_t index = 0; index < chunks.count(); ++index) {
    parts.push_back(chunks.segment(index));
    offsets.push_back(offsets.back() + ops::divide_up(chunks.length(index), kRowValues));
    // A masked row on its own has no key, and in the original it then gets its own value.
    key_counts.push_back(std::max<int64_t>(1, chunks.length(index) / kRowValues));
    if (chunks.length(index) % kRowValues == 0) continue;
    parts.push_back(half_row);
    masked.push_back(offsets.back() - 1);
  }
  return {{at::cat(parts).view({-1, kRowValues}), offsets}, {send_integers(chunks.rows.device(), masked), key_counts}};
}

}  // namespace

struct Conformer::Layers {
  Layers(const Weights& weights, const Settings& settings)
      : feature_norm(read_norm(weights, "feature_norm", settings)),
        projection(weights.scope("projection").in_float32()),
        chosen(settings) {
    for (int64_t index = 0; index < settings.integer("blocks"); ++index) {
      blocks.emplace_back(weights.scope("blocks", index), settings);
    }
  }

  ops::Norm feature_norm;
  ops::Linear projection;
  std::vector<ConformerBlock> blocks;
  ChosenLayers chosen;
};

Conformer::Conformer(const Weights& weights, const Settings& settings)
    : layers_(std::make_shared<const Layers>(weights, settings)) {}

Packed Conformer::operator()(const Packed& clips) const {
  auto [frames, mask] = pair_frames(clips);
  frames.rows = mask.zeroed(layers_->projection(layers_->feature_norm(frames.rows)));
  ChosenLayers chosen = layers_->chosen;
  for (const auto& block : layers_->blocks) {
    frames.rows = block(frames, mask);
    chosen.take(frames.rows);
  }
  return frames.with(chosen.finish(frames.rows));
}

int64_t Conformer::width() const {
  return layers_->chosen.count() * layers_->projection.out_width();
}

}  // namespace speechtok
