#include "layers/causal_transformer.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include <cmath>
#include <utility>

#include "layers/rotation.h"
#include "layers/transformer.h"
#include "ops/windowed_attention.h"

namespace speechtok {
namespace {

struct WindowState : State {
  int64_t steps_done = 0;
  std::vector<at::Tensor> keys_values;  // For each block, [at most window - 1, 2 * width]. Empty at the start.
};

/// steps: float32 [rows] on the CPU.
Rotation rotation_at(const at::Tensor& steps, const Settings& settings, c10::Device device) {
  const int64_t head_width = settings.integer("headWidth");
  const double base = settings.number("rotaryBase");
  if (!settings.flag("pairsNeighbours")) {
    return {steps, Rotation::frequencies(head_width, base), Rotation::Pairs::kHalves, device};
  }
  // Rounding in a frequency adds up over an hour, so this layout keeps the float32 formula of its own original.
  const double exponent = -2 * std::log(base) / static_cast<double>(head_width);
  return {steps, (at::arange(head_width / 2, c10::kFloat) * exponent).exp(), Rotation::Pairs::kNeighbours, device};
}

/// A layer whose outputs are scaled by channel. The scale is folded into its weights.
ops::Linear read_scaled(const Weights& layer) {
  return {layer.read("weight") * layer.read("scale").unsqueeze(1), {}, layer.target()};
}

class CausalBlock {
 public:
  CausalBlock(const Weights& weights, const Settings& settings)
      : head_width_(settings.integer("headWidth")),
        window_(settings.integer("window")),
        attention_norm_(ops::Norm::layer(weights.scope("attention_norm"), settings.number("epsilon"))),
        feed_forward_norm_(ops::Norm::layer(weights.scope("feed_forward_norm"), settings.number("epsilon"))),
        query_key_value_(weights.has("query.weight") ? read_query_key_value(weights)
                                                     : ops::Linear(weights.scope("query_key_value"))),
        output_(read_scaled(weights.scope("output"))),
        expand_(weights.scope("expand")),
        contract_(read_scaled(weights.scope("contract"))) {}

  /// x: [steps, width] per segment. Returns [rows, width].
  /// memories: each segment's earlier keys and values, or undefined. They are replaced by the latest.
  at::Tensor operator()(const Packed& x, const Rotation& rotate, std::span<at::Tensor> memories) const {
    const auto parts = query_key_value_(attention_norm_(x.rows)).chunk(3, /*dim=*/1);
    auto keys_values = x.with(at::cat({rotate(parts[1]), parts[2]}, /*dim=*/1)).segments();
    for (size_t clip = 0; clip < memories.size(); ++clip) {
      if (memories[clip].defined()) keys_values[clip] = at::cat({memories[clip], keys_values[clip]});
      memories[clip] = keys_values[clip].slice(0, std::max<int64_t>(0, keys_values[clip].size(0) - (window_ - 1)));
    }
    const int64_t heads = parts[0].size(1) / head_width_;
    const auto attended = ops::windowed_attention(x.with(rotate(parts[0])), Packed::join(keys_values), heads, window_);
    const auto rows = output_.add_to(x.rows, attended);
    return contract_.add_to(rows, expand_(feed_forward_norm_(rows), ops::Activation::kGelu));
  }

 private:
  int64_t head_width_;
  int64_t window_;
  ops::Norm attention_norm_;
  ops::Norm feed_forward_norm_;
  ops::Linear query_key_value_;
  ops::Linear output_;
  ops::Linear expand_;
  ops::Linear contract_;
};

}  // namespace

StreamingStep causal_transformer(const Weights& weights, const Settings& settings) {
  std::vector<CausalBlock> blocks;
  while (std::ssize(blocks) < settings.integer("blocks")) {
    blocks.emplace_back(weights.scope("blocks", blocks.size()), settings);
  }
  return [blocks, settings](Packed x, std::span<Cursor> cursors) {
    std::vector<WindowState> states;
    std::vector<at::Tensor> steps;
    for (size_t clip = 0; clip < cursors.size(); ++clip) {
      WindowState& state = states.emplace_back(cursors[clip].copy<WindowState>());
      state.keys_values.resize(blocks.size());
      steps.push_back(at::arange(state.steps_done, state.steps_done + x.length(clip), c10::kFloat));
      state.steps_done += x.length(clip);
    }
    const Rotation rotation = rotation_at(at::cat(steps), settings, x.rows.device());
    std::vector<at::Tensor> memories(cursors.size());
    for (size_t block = 0; block < blocks.size(); ++block) {
      for (size_t clip = 0; clip < cursors.size(); ++clip) memories[clip] = states[clip].keys_values[block];
      x.rows = blocks[block](x, rotation, memories);
      for (size_t clip = 0; clip < cursors.size(); ++clip) {
        // A view would keep the whole batch alive, so what a later piece needs is copied.
        states[clip].keys_values[block] = cursors[clip].is_last ? at::Tensor() : memories[clip].clone();
      }
    }
    for (size_t clip = 0; clip < cursors.size(); ++clip) cursors[clip].advance_to(std::move(states[clip]));
    return x;
  };
}

}  // namespace speechtok
