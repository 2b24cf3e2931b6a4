#include "layers/snake_network.h"

#include <ATen/ops/tensor.h>

#include <functional>
#include <utility>

#include "ops/depthwise_conv.h"
#include "ops/smooth_snake.h"

namespace speechtok::snake_network {
namespace {

/// The rows on either side that a stride's convolution is padded with, and that a transposed one is trimmed by.
int64_t margin_of(int64_t stride) {
  return ops::divide_up(stride, 2);
}

/// A checkpoint may leave the taps out. They are then BigVGAN's: a sinc in a Kaiser window, which halves the band.
at::Tensor read_taps(const Weights& weights, const std::string& name) {
  if (weights.has(name)) return weights.read(name);
  std::vector<float> taps{0.0020289666F, 0.0093894638F, -0.025543464F, -0.057657376F, 0.12857261F, 0.44320980F};
  for (size_t index = taps.size(); index-- > 0;) taps.push_back(taps[index]);
  return at::tensor(taps).to(weights.target().device);
}

using SharedOp = std::shared_ptr<const ops::RowOp>;

SharedOp read_snake(const Weights& weights) {
  const Target& target = weights.target();
  const auto alpha = weights.read("alpha");
  if (!weights.has("beta")) return std::make_shared<ops::Snake>(alpha, target);
  // In this form both parameters are stored as logarithms.
  return std::make_shared<ops::SmoothSnake>(ops::Snake(alpha.exp(), weights.read("beta").exp(), target),
                                            read_taps(weights, "up_taps"), read_taps(weights, "down_taps"), target);
}

/// A unit's depthwise convolution, with the Snake before it and the Snake after it.
SharedOp read_depthwise(const Weights& unit, int64_t dilation) {
  const Target& target = unit.target();
  const auto filters = unit.scope("dilated.filters").read_folded_weight();
  const ops::DepthwiseConv::Snakes snakes{{unit.read("dilated.alpha"), target}, {unit.read("pointwise.alpha"), target}};
  return std::make_shared<ops::DepthwiseConv>(filters, unit.read("dilated.filters.bias"),
                                              filters.size(2) / 2 * dilation, target, dilation, snakes);
}

Layer residual_unit(const Weights& unit, int64_t dilation) {
  const bool is_depthwise = unit.has("dilated.filters.bias");
  const Layer dilated =
      is_depthwise ? Layer{std::identity{}} : snake_conv(unit.scope("dilated"), /*stride=*/1, dilation);
  const SharedOp between = is_depthwise ? read_depthwise(unit, dilation) : read_snake(unit.scope("pointwise"));
  const auto pointwise = read_conv(unit.scope("pointwise"));
  const auto forward = [dilated, between, pointwise](const Packed& x) {
    return pointwise.after(*between, dilated.forward(x), ops::Activation::kNone, /*residual=*/x.rows);
  };
  return {forward, dilated.reach + between->reach(), pointwise.out_width()};
}

Layer residual_units(const Weights& stage) {
  return residual_unit(stage.scope("units", 0), /*dilation=*/1)
      .then(residual_unit(stage.scope("units", 1), /*dilation=*/3))
      .then(residual_unit(stage.scope("units", 2), /*dilation=*/9));
}

}  // namespace

Layer Layer::then(const Layer& next) const {
  const auto both = [first = forward, second = next.forward](const Packed& x) { return second(first(x)); };
  return {both, reach + next.reach, next.width};
}

ops::Conv1d read_conv(const Weights& weights, int64_t stride, int64_t dilation) {
  const auto weight = weights.read_folded_weight();
  const int64_t margin = stride > 1 ? margin_of(stride) : weight.size(2) / 2 * dilation;
  const ops::ConvShape shape{.stride = stride, .dilation = dilation, .pad_before = margin, .pad_after = margin};
  return {weight, weights.read_optional("bias"), shape, weights.target()};
}

Layer dense_conv(const Weights& weights) {
  const auto conv = read_conv(weights);
  return {[conv](const Packed& x) { return conv(x); }, conv.shape().pad_before, conv.out_width()};
}

Layer depthwise_conv(const Weights& weights) {
  const auto filters = weights.read_folded_weight();
  const ops::DepthwiseConv conv(filters, weights.read("bias"), filters.size(2) / 2, weights.target());
  return {[conv](const Packed& x) { return x.with(conv(x)); }, conv.reach(), conv.width()};
}

Layer snake_conv(const Weights& weights, int64_t stride, int64_t dilation) {
  const SharedOp snake = read_snake(weights);
  const auto conv = read_conv(weights, stride, dilation);
  return {[snake, conv](const Packed& x) { return conv.after(*snake, x); }, snake->reach() + conv.shape().pad_before,
          conv.out_width()};
}

// The early stages take most of the time, and look only about one frame to either side. The last looks much further.
// It is a network of its own, so that the early stages need not compute its context twice.
std::vector<LocalNetwork> encoder_stages(const Weights& weights, const std::vector<int64_t>& strides) {
  const auto stage_at = [&](size_t index) {
    const auto stage = weights.scope("stages", index);
    return residual_units(stage).then(snake_conv(stage.scope("resample"), strides[index]));
  };
  const Layer as_rows{[](const Packed& samples) { return samples.with(samples.rows.unsqueeze(1)); }};
  Layer early = as_rows.then(dense_conv(weights.scope("input")));
  int64_t hop = 1;
  for (size_t index = 0; index + 1 < strides.size(); hop *= strides[index++]) {
    Layer stage = stage_at(index);
    stage.reach *= hop;
    early = early.then(stage);
  }
  const Layer last = stage_at(strides.size() - 1);
  const int64_t stride = strides.back();
  return {{early.forward, hop, ops::divide_up(early.reach, hop), early.width, /*frames_per_model_frame=*/stride},
          {last.forward, stride, ops::divide_up(last.reach, stride), last.width}};
}

DecoderStages::DecoderStages(const Weights& weights, const std::vector<int64_t>& strides, bool fills_frames)
    : output_(snake_conv(weights.scope("output"))) {
  int64_t reach_rows = 0;  // At the rate that has been reached so far.
  for (const int64_t stride : strides) {
    const auto stage = weights.scope("stages", stages_.size());
    const auto resample = stage.scope("resample");
    const int64_t trim_after = margin_of(stride) - (fills_frames ? stride % 2 : 0);
    const bool has_noise = stage.has("noise.weight") || stage.has("noise.weight_v");
    hop_ *= stride;
    stages_.push_back(
        {read_snake(resample),
         {resample.read_folded_weight(), resample.read("bias"), margin_of(stride), trim_after, weights.target()},
         has_noise ? std::optional(read_conv(stage.scope("noise"))) : std::nullopt,
         residual_units(stage),
         hop_});
    reach_rows = (reach_rows + 1) * stride + stages_.back().units.reach;
    if (has_noise) noise_per_frame_ += hop_;
  }
  reach_frames_ = ops::divide_up(reach_rows + output_.reach, hop_);
}

Packed DecoderStages::operator()(const Packed& latents, const at::Tensor& noise) const {
  Packed x = latents;
  int64_t noise_used = 0;
  for (const UpStage& stage : stages_) {
    x = stage.upsample(x.with((*stage.snake)(x)));
    if (stage.noise_gain) {
      // All the channels of a row share one draw.
      const auto draws = noise.narrow(/*dim=*/1, noise_used, stage.rows_per_frame).reshape({-1, 1});
      x.rows = x.rows.addcmul((*stage.noise_gain)(x).rows, draws);
      noise_used += stage.rows_per_frame;
    }
    x = stage.units.forward(x);
  }
  x = output_.forward(x);
  return x.with(x.rows.tanh()).flattened();
}

}  // namespace speechtok::snake_network
