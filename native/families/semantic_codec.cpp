// The semantic RepCodec of MaskGCT and MoonCast: a ConvNeXt encoder, then codes that are searched by cosine in a few
// dimensions. It shares only its name with the RepCodec of repcodec.cpp.

#include "families/family.h"
#include "layers/residual_vq.h"
#include "ops/conv.h"
#include "ops/depthwise_conv.h"
#include "ops/norm.h"

namespace speechtok {
namespace {

constexpr double kNormEpsilon = 1e-6;
constexpr int64_t kReach = 3;  // Every convolution is centred, with 7 taps.

class ConvNeXtBlock {
 public:
  explicit ConvNeXtBlock(const Weights& weights)
      : depthwise_(weights.read("depthwise.weight"), weights.read("depthwise.bias"), kReach, weights.target()),
        norm_(ops::Norm::layer(weights.scope("norm"), kNormEpsilon)),
        expand_(weights.scope("expand")),
        contract_(weights.read("contract.weight") * weights.read("scale").unsqueeze(1),
                  weights.read("contract.bias") * weights.read("scale"), weights.target()) {}

  /// x: [time, width] per segment. Returns [rows, width].
  at::Tensor operator()(const Packed& x) const {
    return contract_.add_to(x.rows, expand_(norm_(depthwise_(x)), ops::Activation::kGelu));
  }

 private:
  ops::DepthwiseConv depthwise_;
  ops::Norm norm_;
  ops::Linear expand_;
  ops::Linear contract_;
};

class SemanticCodec final : public Quantizer {
 public:
  SemanticCodec(const Weights& weights, const Settings& settings)
      : input_(weights.read("input.weight"), weights.read("input.bias"), {.pad_before = kReach, .pad_after = kReach},
               weights.target()),
        input_norm_(ops::Norm::layer(weights.scope("input_norm"), kNormEpsilon)),
        output_norm_(ops::Norm::layer(weights.scope("output_norm"), kNormEpsilon)),
        output_(weights.scope("output")),
        stages_(weights) {
    for (int64_t index = 0; index < settings.integer("blocks"); ++index)
      blocks_.emplace_back(weights.scope("blocks", index));
    if (settings.flag("timbreNorm")) timbre_norm_ = ops::Norm({}, {}, ops::Norm::kUsualEpsilon, weights.target());
  }

  QuantizerTraits traits() const override {
    QuantizerTraits traits = stages_.traits();
    traits.reach.context = kReach * (1 + std::ssize(blocks_));
    return traits;
  }

  int64_t input_width() const override { return input_.in_width(); }

  Packed quantize(const Packed& frames) const override {
    Packed x = input_(frames);
    x.rows = input_norm_(x.rows);
    for (const auto& block : blocks_) x.rows = block(x);
    x.rows = output_(output_norm_(x.rows));
    if (timbre_norm_) x.rows = (*timbre_norm_)(x.rows);
    return stages_.quantize(x);
  }

  at::Tensor vectors(const at::Tensor& tokens) const override { return stages_.vectors(tokens); }

 private:
  ops::Conv1d input_;
  ops::Norm input_norm_;
  std::vector<ConvNeXtBlock> blocks_;
  ops::Norm output_norm_;
  ops::Linear output_;
  std::optional<ops::Norm> timbre_norm_;
  ProjectedQuantizer stages_;
};

std::unique_ptr<Quantizer> load_semantic_codec(const ModelSpec& spec, const Target& target, int64_t /*input_width*/) {
  // It is narrowed only where a plan has measured that.
  return std::make_unique<SemanticCodec>(Weights(spec, target.plan ? target : target.in_float32()), spec.settings);
}

}  // namespace

extern const Family kSemanticCodec{.name = "semantic-codec", .quantizer = load_semantic_codec};

}  // namespace speechtok
