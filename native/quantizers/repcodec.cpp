// RepCodec (Huang, Meng and Ko, 2024): the encoder and projector. Tokens need no decoder.

#include <algorithm>

#include "ops/conv.h"
#include "ops/norm.h"
#include "quantizers/quantizer.h"

namespace speechtok {
namespace {

ops::Conv1d read_conv(const Weights& weights, int64_t stride = 1, int64_t dilation = 1) {
  const auto weight = weights.read("weight");
  const int64_t padding = (weight.size(2) - 1) / 2 * dilation;
  const ops::ConvShape shape{.stride = stride, .dilation = dilation, .pad_before = padding, .pad_after = padding};
  return {weight, weights.read_optional("bias"), shape, weights.target()};
}

struct ResidualUnit {
  ops::Conv1d conv1;
  ops::Conv1d conv2;
  ops::Norm pointwise;

  Packed operator()(const Packed& x) const {
    const Packed hidden = conv1(x.with(pointwise(x.rows, ops::Activation::kElu)), ops::Activation::kElu);
    return conv2(hidden, ops::Activation::kNone, /*residual=*/x.rows);
  }
};

struct Block {
  std::vector<ResidualUnit> units;
  ops::Conv1d conv;
};

class RepCodec final : public CodebookQuantizer {
 public:
  RepCodec(const Weights& weights, const Settings& settings)
      : CodebookQuantizer(read_codebooks(weights), weights.target()),
        input_(read_conv(weights.scope("input"))),
        projector_(read_conv(weights.scope("projector"))) {
    for (const int64_t stride : settings.integers("strides")) {
      const auto block = weights.scope("blocks", blocks_.size());
      std::vector<ResidualUnit> units;
      for (const int64_t dilation : settings.integers("dilations")) {
        const auto unit = block.scope("units", units.size());
        units.push_back({read_conv(unit.scope("conv1"), /*stride=*/1, dilation), read_conv(unit.scope("conv2")),
                         ops::Norm::none(weights.target())});
      }
      blocks_.push_back({std::move(units), read_conv(block.scope("conv"), stride)});
    }
  }

  QuantizerTraits traits() const override {
    QuantizerTraits traits = CodebookQuantizer::traits();
    int64_t context = 0;
    const auto pass_through = [&](const ops::Conv1d& conv) {
      context += std::max(conv.shape().pad_before, conv.span() - 1 - conv.shape().pad_before) * traits.reach.stride;
      traits.reach.stride *= conv.shape().stride;
    };
    pass_through(input_);
    for (const auto& block : blocks_) {
      for (const auto& unit : block.units) pass_through(unit.conv1);
      pass_through(block.conv);
    }
    pass_through(projector_);
    traits.reach.context = context;
    return traits;
  }

  int64_t input_width() const override { return input_.in_width(); }

 protected:
  Packed project(const Packed& frames) const override {
    Packed x = input_(frames);
    for (const auto& block : blocks_) {
      for (const auto& unit : block.units) x = unit(x);
      x = block.conv(x);
    }
    return projector_(x);
  }

 private:
  ops::Conv1d input_;
  std::vector<Block> blocks_;
  ops::Conv1d projector_;
};

}  // namespace

std::unique_ptr<Quantizer> load_repcodec(const ModelSpec& spec, const Target& target) {
  return std::make_unique<RepCodec>(Weights(spec, target.in_16_bits()), spec.settings);
}

}  // namespace speechtok
