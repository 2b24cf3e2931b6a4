// S3Tokenizer, the speech tokenizer of CosyVoice (Du and others, 2024): the first blocks of a speech recogniser like
// Whisper, and then one codebook. Version 1 has a table of positions and a learnt codebook. Versions 2 and 3 have
// rotary positions, and round eight values to three levels each.

#include <cmath>

#include "families/family.h"
#include "layers/filterbank.h"
#include "layers/residual_vq.h"
#include "layers/scalar_quantizer.h"
#include "layers/transformer.h"
#include "ops/conv.h"

namespace speechtok {
namespace {
namespace s3 {

constexpr int64_t kWindowSeconds = 30;
constexpr int64_t kMarginSeconds = 2;
constexpr int64_t kSecondStride = 2;

ops::Conv1d read_conv(const Weights& weights, int64_t stride) {
  const ops::ConvShape shape{.stride = stride, .pad_before = 1, .pad_after = 1};
  return {weights.read("weight"), weights.read("bias"), shape, weights.target()};
}

class S3Encoder final : public Encoder {
 public:
  S3Encoder(const Weights& weights, const Settings& settings)
      : conv1_(read_conv(weights.scope("conv1"), settings.integer("firstStride"))),
        conv2_(read_conv(weights.scope("conv2"), kSecondStride)),
        positions_(weights.read_optional("positions")),
        transformer_(weights, settings),
        log_mel_(conv1_.in_width()) {
    if (weights.has("projection.weight")) projection_.emplace(weights.scope("projection").in_float32());
  }

  EncoderTraits traits() const override {
    const int64_t mel_frames = conv1_.shape().stride * kSecondStride;
    const int64_t frame_rate = filterbank::kSampleRate / (mel_frames * filterbank::kHop);
    return {.sample_rate = filterbank::kSampleRate,
            .hop = mel_frames * filterbank::kHop,
            .min_samples = filterbank::kWindow / 2 + 1,
            .width = projection_ ? projection_->out_width() : conv2_.out_width(),
            .prepare = log_mel_,
            .spectral = SpectralLayout{mel_frames * conv1_.in_width(), conv1_.in_width()},
            .windows = Windows{kWindowSeconds * frame_rate, kMarginSeconds * frame_rate}};
  }

  Packed encode(const Packed& windows, std::span<Cursor> /*cursors*/) const override {
    Packed x = conv2_(conv1_(windows.in_rows_of(conv1_.in_width()), ops::Activation::kGelu), ops::Activation::kGelu);
    if (positions_.defined()) {
      std::vector<at::Tensor> rows(x.count());
      for (size_t index = 0; index < x.count(); ++index) rows[index] = positions_.narrow(0, 0, x.length(index));
      x.rows = x.rows + Packed::join(rows).rows;
    }
    x = transformer_(x);
    return projection_ ? x.with((*projection_)(x.rows)) : x;
  }

 private:
  ops::Conv1d conv1_;
  ops::Conv1d conv2_;
  at::Tensor positions_;  // Only version 1 has them.
  Transformer transformer_;
  std::optional<ops::Linear> projection_;  // Only the later versions have it.
  filterbank::Whisper log_mel_;
};

/// Scales a frame to unit length before the search, but takes the codes as they are stored.
class UnitFrameQuantizer final : public CodebookQuantizer {
 public:
  using CodebookQuantizer::CodebookQuantizer;

 protected:
  Packed project(const Packed& frames) const override { return frames.with(unit_rows(frames.rows)); }
};

std::unique_ptr<Encoder> encoder(const ModelSpec& spec, const Target& target) {
  return std::make_unique<S3Encoder>(Weights(spec, target), spec.settings);
}

std::unique_ptr<Quantizer> quantizer(const ModelSpec& spec, const Target& target, int64_t input_width) {
  const Weights weights(spec, target);
  if (weights.has("codebook.0")) return std::make_unique<UnitFrameQuantizer>(weights);
  // The original rounds 0.999 tanh(z), with that factor in float32.
  const double boundary = std::atanh(0.5 / static_cast<double>(0.999F));
  return std::make_unique<ScalarQuantizer>(input_width, std::vector{-boundary, boundary}, std::vector{-1.0, 0.0, 1.0},
                                           target);
}

}  // namespace s3
}  // namespace

extern const Family kS3{.name = "s3", .encoder = s3::encoder, .quantizer = s3::quantizer};

}  // namespace speechtok
