#include "layers/repcodec_network.h"

#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>

namespace speechtok::repcodec {
namespace {

ops::Conv1d read_conv(const Weights& weights, int64_t stride = 1, int64_t dilation = 1) {
  const auto weight = weights.read("weight");
  const int64_t padding = (weight.size(2) - 1) / 2 * dilation;
  const ops::ConvShape shape{.stride = stride, .dilation = dilation, .pad_before = padding, .pad_after = padding};
  return {weight, weights.read_optional("bias"), shape, weights.target()};
}

/// A transposed convolution is a plain one with the filters reversed, over the frames that `spread` gives.
ops::Conv1d read_transposed_conv(const Weights& weights, int64_t stride) {
  const auto weight = weights.read("weight").transpose(0, 1).flip(2);
  const int64_t cropped = (stride + 1) / 2;
  const ops::ConvShape shape{.pad_before = weight.size(2) - 1 - cropped, .pad_after = cropped};
  return {weight, weights.read_optional("bias"), shape, weights.target()};
}

/// Follows each frame with `stride - 1` of zeros.
Packed spread(Packed x, int64_t stride) {
  x.rows = at::constant_pad_nd(x.rows.unsqueeze(1), {0, 0, 0, stride - 1}).flatten(0, 1);
  for (int64_t& offset : x.offsets) offset *= stride;
  return x;
}

std::vector<ResidualUnit> read_units(const Weights& block, const std::vector<int64_t>& dilations) {
  std::vector<ResidualUnit> units;
  for (const int64_t dilation : dilations) {
    const auto unit = block.scope("units", units.size());
    units.push_back({read_conv(unit.scope("conv1"), /*stride=*/1, dilation), read_conv(unit.scope("conv2")),
                     ops::Norm::none(block.target())});
  }
  return units;
}

}  // namespace

Packed ResidualUnit::operator()(const Packed& x) const {
  const Packed hidden = conv1(x.with(pointwise(x.rows, ops::Activation::kElu)), ops::Activation::kElu);
  return conv2(hidden, ops::Activation::kNone, /*residual=*/x.rows);
}

Encoder::Encoder(const Weights& weights, const Settings& settings)
    : input_(read_conv(weights.scope("input"))), projector_(read_conv(weights.scope("projector"))) {
  for (const int64_t stride : settings.integers("strides")) {
    const auto block = weights.scope("blocks", blocks_.size());
    auto units = read_units(block, settings.integers("dilations"));
    blocks_.push_back({std::move(units), read_conv(block.scope("conv"), stride), stride});
  }
}

Packed Encoder::operator()(const Packed& frames) const {
  Packed x = input_(frames);
  for (const auto& block : blocks_) {
    for (const auto& unit : block.units) x = unit(x);
    x = block.conv(x);
  }
  return projector_(x);
}

Reach Encoder::reach() const {
  int64_t stride = 1;
  int64_t context = 0;
  const auto pass_through = [&](const ops::Conv1d& conv) {
    context += std::max(conv.shape().pad_before, conv.span() - 1 - conv.shape().pad_before) * stride;
    stride *= conv.shape().stride;
  };
  pass_through(input_);
  for (const auto& block : blocks_) {
    for (const auto& unit : block.units) pass_through(unit.conv1);
    pass_through(block.conv);
  }
  pass_through(projector_);
  return {stride, context};
}

Decoder::Decoder(const Weights& weights, const Settings& settings)
    : input_(read_conv(weights.scope("input"))), output_(read_conv(weights.scope("output"))) {
  for (const int64_t stride : settings.integers("decoderStrides")) {
    const auto block = weights.scope("blocks", blocks_.size());
    auto conv = stride == 1 ? read_conv(block.scope("conv")) : read_transposed_conv(block.scope("conv"), stride);
    blocks_.push_back({read_units(block, settings.integers("decoderDilations")), std::move(conv), stride});
  }
}

Packed Decoder::operator()(const Packed& codes) const {
  Packed x = input_(codes);
  for (const auto& block : blocks_) {
    x = block.conv(block.stride == 1 ? x : spread(x, block.stride));
    for (const auto& unit : block.units) x = unit(x);
  }
  return output_(x);
}

}  // namespace speechtok::repcodec
