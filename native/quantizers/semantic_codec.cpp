// The semantic RepCodec of MaskGCT and MoonCast: a ConvNeXt encoder, then codes that are searched by cosine in a few
// dimensions. It shares only its name with the RepCodec of repcodec.cpp.

#include <ATen/ops/cat.h>

#include "ops/conv.h"
#include "ops/depthwise_conv.h"
#include "ops/norm.h"
#include "quantizers/quantizer.h"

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

at::Tensor unit_rows(const at::Tensor& rows) {
  const auto lengths = rows.square().sum(/*dim=*/1, /*keepdim=*/true).sqrt().clamp_min(1e-12);
  // An overflow must show as NaN. Dividing by infinity would give a plausible zero.
  return rows / lengths + lengths * 0;
}

class FactorizedStage {
 public:
  explicit FactorizedStage(const Weights& weights)
      : narrow_(read_projection(weights.scope("narrow"))),
        widen_(read_projection(weights.scope("widen"))),
        codebook_(weights.read("codebook")),
        search_({unit_rows(codebook_)}, weights.target()) {}

  /// frames: [rows, width]. Returns int32 [rows, 1].
  at::Tensor search(const at::Tensor& frames) const {
    return search_(unit_rows(narrow_ ? (*narrow_)(frames) : frames));
  }

  /// codes: [rows, 1]. Returns [rows, width], made from the codes as they are stored: only the search normalises them.
  at::Tensor look_up(const at::Tensor& codes) const {
    const auto chosen = codebook_.index_select(0, codes.squeeze(1).clamp_min(0));
    return widen_ ? (*widen_)(chosen) : chosen;
  }

  int64_t size() const { return codebook_.size(0); }

 private:
  /// There is none where the codes are as wide as the frames.
  static std::optional<ops::Linear> read_projection(const Weights& weights) {
    if (!weights.has("bias")) return std::nullopt;
    return ops::Linear(weights.read_folded_weight().squeeze(2), weights.read("bias"), weights.target());
  }

  std::optional<ops::Linear> narrow_;
  std::optional<ops::Linear> widen_;
  at::Tensor codebook_;
  ops::NearestCode search_;
};

class SemanticCodec final : public Quantizer {
 public:
  SemanticCodec(const Weights& weights, const Settings& settings)
      : input_(weights.read("input.weight"), weights.read("input.bias"), {.pad_before = kReach, .pad_after = kReach},
               weights.target()),
        input_norm_(ops::Norm::layer(weights.scope("input_norm"), kNormEpsilon)),
        output_norm_(ops::Norm::layer(weights.scope("output_norm"), kNormEpsilon)),
        output_(weights.scope("output")) {
    for (int64_t index = 0; index < settings.integer("blocks"); ++index)
      blocks_.emplace_back(weights.scope("blocks", index));
    if (settings.flag("timbreNorm")) timbre_norm_ = ops::Norm({}, {}, ops::Norm::kUsualEpsilon, weights.target());
    for (int64_t index = 0; index < settings.integer("stages"); ++index)
      stages_.emplace_back(weights.scope("stages", index));
  }

  QuantizerTraits traits() const override {
    return {.codebooks = std::ssize(stages_),
            .codebook_size = stages_.front().size(),
            .reach = {.context = kReach * (1 + std::ssize(blocks_))}};
  }

  int64_t input_width() const override { return input_.in_width(); }

  Packed quantize(const Packed& frames) const override {
    Packed x = input_(frames);
    x.rows = input_norm_(x.rows);
    for (const auto& block : blocks_) x.rows = block(x);
    auto remainder = output_(output_norm_(x.rows));
    if (timbre_norm_) remainder = (*timbre_norm_)(remainder);
    std::vector<at::Tensor> codes;
    for (const auto& stage : stages_) {
      codes.push_back(stage.search(remainder));
      if (codes.size() < stages_.size()) remainder = remainder - stage.look_up(codes.back());
    }
    return x.with(at::cat(codes, /*dim=*/1));
  }

  at::Tensor vectors(const at::Tensor& tokens) const override {
    const auto codes = tokens.split(1, /*dim=*/1);
    auto sum = stages_.front().look_up(codes.front());
    for (size_t stage = 1; stage < stages_.size(); ++stage) sum += stages_[stage].look_up(codes[stage]);
    return sum;
  }

 private:
  ops::Conv1d input_;
  ops::Norm input_norm_;
  std::vector<ConvNeXtBlock> blocks_;
  ops::Norm output_norm_;
  ops::Linear output_;
  std::optional<ops::Norm> timbre_norm_;
  std::vector<FactorizedStage> stages_;
};

}  // namespace

std::unique_ptr<Quantizer> load_semantic_codec(const ModelSpec& spec, const Target& target) {
  return std::make_unique<SemanticCodec>(Weights(spec, target.in_float32()), spec.settings);
}

}  // namespace speechtok
