// The encoder of XCodec2 (Ye and others, 2025). A semantic branch on w2v-BERT and an acoustic branch like DAC's are
// joined and projected to eight values, each of which is rounded to four levels.

#include <ATen/ops/cat.h>

#include <algorithm>
#include <cmath>

#include "families/family.h"
#include "layers/conformer.h"
#include "layers/scalar_quantizer.h"
#include "layers/snake_network.h"
#include "ops/linear.h"

namespace speechtok {
namespace {
namespace xcodec2 {

using snake_network::read_conv;

constexpr int64_t kHop = 2 * filterbank::kHop;
/// Past this, attention over the whole clip takes more time than all the rest.
constexpr int64_t kMaxSeconds = 600;

/// Pads the clip as `encode_code` does, and appends its filterbank frames, two for each frame of samples.
void append_filterbank(const filterbank::Kaldi& kaldi, Buffer<float>& clip) {
  // A clip that is whole frames already gets a whole frame more.
  std::ranges::fill(clip.extend(kHop - clip.size() % kHop), 0.0F);
  Buffer<float> bands;
  const auto padded = bands.extend(clip.size() + kHop);
  std::ranges::fill(padded, 0.0F);
  std::ranges::copy(clip.span(), padded.begin() + kHop / 2);
  kaldi(bands);
  clip.append(bands.span());
}

class SemanticBranch {
 public:
  SemanticBranch(const Weights& weights, const Settings& settings)
      : conformer_(weights, settings),
        input_(read_conv(weights.scope("adapter", 0))),
        expand_(read_conv(weights.scope("adapter", 1))),
        contract_(read_conv(weights.scope("adapter", 2))),
        output_(read_conv(weights.scope("adapter", 3))) {}

  /// bands: filterbank frames, flat. Returns [frames, width] per segment.
  Packed operator()(const Packed& bands) const {
    // The skip carries the value after the ReLU, because the original's ReLU works in place.
    const Packed x = input_(conformer_(bands), ops::Activation::kRelu);
    return output_(contract_(expand_(x, ops::Activation::kRelu), ops::Activation::kNone, /*residual=*/x.rows));
  }

 private:
  Conformer conformer_;
  ops::Conv1d input_;
  ops::Conv1d expand_;
  ops::Conv1d contract_;
  ops::Conv1d output_;
};

class XCodec2Encoder final : public Encoder {
 public:
  XCodec2Encoder(const Weights& weights, const Settings& settings)
      : target_(weights.target()),
        semantic_(weights.scope("semantic"), settings),
        acoustic_(snake_network::encoder_stages(weights, settings.integers("strides"))),
        join_(weights.scope("join")),
        projection_(weights.scope("projection").in_float32()) {
    acoustic_.push_back(snake_network::snake_conv(weights.scope("output")).as_network());
  }

  EncoderTraits traits() const override {
    return {.sample_rate = filterbank::kSampleRate,
            .hop = kHop,
            .min_samples = 1,
            .width = projection_.out_width(),
            .prepare = [kaldi = kaldi_](Buffer<float>& clip) { append_filterbank(kaldi, clip); },
            .spectral = SpectralLayout{kValuesPerFrame, kValuesPerFrame},
            .max_seconds = kMaxSeconds};
  }

  Packed encode(const Packed& clips, std::span<Cursor> /*cursors*/) const override {
    std::vector<at::Tensor> samples;
    std::vector<at::Tensor> bands;
    for (const auto& clip : clips.segments()) {
      const int64_t sample_count = clip.size(0) / kValuesPerFrame * kHop;
      samples.push_back(clip.slice(/*dim=*/0, 0, sample_count));
      bands.push_back(clip.slice(/*dim=*/0, sample_count));
    }
    Packed acoustic = Packed::join(samples);
    for (const LocalNetwork& network : acoustic_) acoustic = run_in_tiles(network, acoustic, target_);
    const auto joined = at::cat({semantic_(Packed::join(bands)).rows, acoustic.rows}, /*dim=*/1);
    return acoustic.with(projection_(join_(joined)));
  }

 private:
  static constexpr int64_t kValuesPerFrame = kHop + Conformer::kRowValues;

  Target target_;
  filterbank::Kaldi kaldi_;
  SemanticBranch semantic_;
  std::vector<LocalNetwork> acoustic_;
  ops::Linear join_;
  ops::Linear projection_;
};

std::unique_ptr<Encoder> encoder(const ModelSpec& spec, const Target& target) {
  return std::make_unique<XCodec2Encoder>(Weights(spec, target), spec.settings);
}

/// The inverse of the tanh by which the original bounds a value to its four levels, which are -2 to 1.
double unbound(double level) {
  constexpr double kHalfRange = 1.5015;
  return std::atanh((level + 0.5) / kHalfRange) - std::atanh(0.5 / kHalfRange);
}

std::unique_ptr<Quantizer> quantizer(const ModelSpec& /*spec*/, const Target& target, int64_t input_width) {
  // The release of vector-quantize-pytorch that XCodec2 pins bounds each value twice before it rounds it.
  const std::vector boundaries{unbound(unbound(-1.5)), unbound(unbound(-0.5)), unbound(unbound(0.5))};
  return std::make_unique<ScalarQuantizer>(input_width, boundaries, std::vector{-1.0, -0.5, 0.0, 0.5}, target);
}

}  // namespace xcodec2
}  // namespace

extern const Family kXCodec2{.name = "xcodec2", .encoder = xcodec2::encoder, .quantizer = xcodec2::quantizer};

}  // namespace speechtok
