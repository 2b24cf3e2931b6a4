#include "core/encoder.h"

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

}  // namespace speechtok
