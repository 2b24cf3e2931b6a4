#include "encoders/encoder.h"

#include <cmath>
#include <numeric>

namespace speechtok {
namespace {

void standardize(std::span<float> samples, double epsilon) {
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  double squares = 0;
  for (const float sample : samples) squares += (sample - mean) * (sample - mean);
  const double scale = 1 / std::sqrt(squares / count + epsilon);
  for (float& sample : samples) sample = static_cast<float>((sample - mean) * scale);
}

class Identity final : public Encoder {
 public:
  explicit Identity(int64_t width) : width_(width) {}

  EncoderTraits traits() const override {
    return {.sample_rate = 1, .hop = width_, .min_samples = width_, .width = width_};
  }

  Packed encode(const Packed& chunks) const override { return chunks.in_rows_of(width_); }

 private:
  int64_t width_;
};

}  // namespace

EncoderTraits EncoderTraits::for_waveform(const Settings& settings) {
  EncoderTraits traits;
  traits.sample_rate = static_cast<int>(settings.integer("sampleRate"));
  if (settings.flag("normalize")) {
    traits.prepare = [epsilon = settings.number("normalizeEps")](Buffer<float>& clip) {
      standardize(clip.span(), epsilon);
    };
  }
  return traits;
}

std::unique_ptr<Encoder> load_identity(const ModelSpec& spec) {
  return std::make_unique<Identity>(spec.settings.integer("width"));
}

}  // namespace speechtok
