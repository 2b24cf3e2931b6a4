// Whisper's encoder as RepCodec takes it: a clip of any length, with no padding to 30 s.

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include <cmath>

#include "families/family.h"
#include "layers/filterbank.h"
#include "layers/transformer.h"
#include "ops/conv.h"

namespace speechtok {
namespace {

constexpr int64_t kMelFramesPerFrame = 2;

ops::Conv1d read_conv(const Weights& weights, int64_t stride) {
  return {weights.read("weight"),
          weights.read("bias"),
          {.stride = stride, .pad_before = 1, .pad_after = 1},
          weights.target().in_16_bits()};
}

/// Returns [length, width]. On the CPU and in float32, step for step as in the original: late rows take the sine of
/// thousands of radians, where another rounding shows.
at::Tensor sinusoids(int64_t length, int64_t width) {
  const int64_t half = width / 2;
  const auto rates =
      (at::arange(half, at::TensorOptions(c10::kFloat)) * (-std::log(10000.0) / static_cast<double>(half - 1))).exp();
  const auto angles = at::arange(length, at::TensorOptions(c10::kFloat)).outer(rates);
  return at::cat({angles.sin(), angles.cos()}, /*dim=*/1);
}

class Whisper final : public Encoder {
 public:
  Whisper(const Weights& weights, const Settings& settings)
      : conv1_(read_conv(weights.scope("conv1"), /*stride=*/1)),
        conv2_(read_conv(weights.scope("conv2"), kMelFramesPerFrame)),
        positions_(weights.read("positions")),
        transformer_(weights, settings),
        log_mel_(conv1_.in_width()) {}

  EncoderTraits traits() const override {
    const int64_t hop = kMelFramesPerFrame * filterbank::kHop;
    const int64_t values = kMelFramesPerFrame * conv1_.in_width();
    return {.sample_rate = filterbank::kSampleRate,
            .hop = hop,
            .min_samples = hop,
            .width = transformer_.chosen_layers() * conv2_.out_width(),
            .prepare = log_mel_,
            .spectral = SpectralLayout{values, values}};
  }

  Packed encode(const Packed& chunks, std::span<Cursor> /*cursors*/) const override {
    const Packed mel = chunks.in_rows_of(conv1_.in_width());
    const Packed embedded = conv2_(conv1_(mel, ops::Activation::kGelu), ops::Activation::kGelu);
    std::vector<at::Tensor> segments(mel.count());
    for (size_t index = 0; index < mel.count(); ++index) segments[index] = positions(embedded.length(index));
    const Packed frames = transformer_(embedded.with(embedded.rows + Packed::join(segments).rows));
    // An odd last mel frame makes a frame that takes part in attention and is then dropped.
    for (size_t index = 0; index < mel.count(); ++index) {
      segments[index] = frames.segment(index).narrow(0, 0, mel.length(index) / kMelFramesPerFrame);
    }
    return Packed::join(segments);
  }

 private:
  /// Past the stored table, the original makes a whole new one. It then keeps that for later files, and we do not.
  at::Tensor positions(int64_t length) const {
    if (length <= positions_.size(0)) return positions_.narrow(0, 0, length);
    return send_to(positions_.device(), sinusoids(length, positions_.size(1)));
  }

  ops::Conv1d conv1_;
  ops::Conv1d conv2_;
  at::Tensor positions_;
  Transformer transformer_;
  filterbank::Whisper log_mel_;
};

std::unique_ptr<Encoder> load_whisper(const ModelSpec& spec, const Target& target) {
  return std::make_unique<Whisper>(Weights(spec, target), spec.settings);
}

}  // namespace

extern const Family kWhisper{.name = "whisper", .encoder = load_whisper};

}  // namespace speechtok
