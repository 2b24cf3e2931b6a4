// wav2vec 2.0, HuBERT, data2vec and WavLM: one network, with the differences in its settings and tensors.

#include "families/family.h"
#include "layers/conv_front_end.h"
#include "layers/transformer.h"

namespace speechtok {
namespace {

/// Gives each frame its relative position through wide grouped convolutions: one in wav2vec 2.0, five in data2vec.
class PositionalConvs {
 public:
  PositionalConvs(const Weights& weights, const Settings& settings, int64_t width)
      : stage_norm_({}, {}, settings.flag("positionNorm") ? std::optional(ops::Norm::kUsualEpsilon) : std::nullopt,
                    weights.target()) {
    if (weights.has("position_norm.running_mean")) batch_norm_ = read_batch_norm(weights.scope("position_norm"));
    for (int64_t index = 0; index < settings.integer("positionStages"); ++index) {
      const auto stage = weights.scope("position", index);
      const auto weight = stage.read_folded_weight();
      const int64_t kernel = weight.size(2);
      // The original pads kernel / 2 on both sides, and drops the last frame where the kernel is even.
      const ops::ConvShape shape{
          .groups = width / weight.size(1), .pad_before = kernel / 2, .pad_after = (kernel - 1) / 2};
      stages_.emplace_back(weight, stage.read_optional("bias"), shape, weights.target());
    }
  }

  /// frames: [time, width] per segment. Returns [rows, width].
  at::Tensor operator()(const Packed& frames) const {
    auto position = batch_norm_ ? (*batch_norm_)(frames.rows) : frames.rows;
    for (const auto& stage : stages_) position = stage_norm_(stage(frames.with(position)).rows, ops::Activation::kGelu);
    return frames.rows + position;
  }

 private:
  static ops::Norm read_batch_norm(const Weights& norm) {
    const auto scale = norm.read("weight") * (norm.read("running_var") + ops::Norm::kUsualEpsilon).rsqrt();
    return {scale, norm.read("bias") - norm.read("running_mean") * scale, std::nullopt, norm.target()};
  }

  std::optional<ops::Norm> batch_norm_;
  std::vector<ops::Conv1d> stages_;
  ops::Norm stage_norm_;
};

class Wav2Vec2 final : public Encoder {
 public:
  Wav2Vec2(const Weights& weights, const Settings& settings)
      : traits_(EncoderTraits::for_waveform(settings)),
        front_end_(weights, settings),
        feature_norm_(ops::Norm::optional_layer(weights.scope("feature_norm"), settings.number("normEps"))),
        projection_(weights.has("projection.weight")
                        ? std::make_optional<ops::Linear>(weights.scope("projection").in_float32())
                        : std::nullopt),
        width_(projection_ ? projection_->out_width() : front_end_.width()),
        position_(weights.in_16_bits(), settings, width_),
        input_norm_(ops::Norm::optional_layer(weights.scope("input_norm"), settings.number("normEps"))),
        transformer_(weights, settings) {
    traits_.hop = front_end_.hop();
    traits_.min_samples = front_end_.min_samples();
    traits_.width = transformer_.chosen_layers() * width_;
  }

  EncoderTraits traits() const override { return traits_; }

  Packed encode(const Packed& chunks, std::span<Cursor> /*cursors*/) const override {
    Packed frames = front_end_(chunks);
    if (feature_norm_) frames.rows = (*feature_norm_)(frames.rows);
    if (projection_) frames.rows = (*projection_)(frames.rows);
    frames.rows = position_(frames);
    if (input_norm_) frames.rows = (*input_norm_)(frames.rows);
    return transformer_(frames);
  }

 private:
  EncoderTraits traits_;
  ConvFrontEnd front_end_;
  std::optional<ops::Norm> feature_norm_;
  std::optional<ops::Linear> projection_;
  int64_t width_;
  PositionalConvs position_;
  std::optional<ops::Norm> input_norm_;
  Transformer transformer_;
};

std::unique_ptr<Encoder> load_wav2vec2(const ModelSpec& spec, const Target& target) {
  return std::make_unique<Wav2Vec2>(Weights(spec, target), spec.settings);
}

}  // namespace

extern const Family kWav2vec2{.name = "wav2vec2", .encoder = load_wav2vec2};

}  // namespace speechtok
