#include "audio/conformer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "audio/failures.h"
#include "core/interrupt.h"

namespace speechtok::audio {
namespace {

/// The size of the blocks that are handed out: some seconds, so that handing one over costs little beside decoding it.
constexpr size_t kHandedSamples = 1 << 17;

bool is_supported(int sample_rate) {
  return sample_rate >= kMinSampleRate && sample_rate <= kMaxSampleRate;
}

void check_finite(std::span<const float> samples) {
  if (std::ranges::all_of(samples, [](float sample) { return std::isfinite(sample); })) return;
  throw Failure("AUDIO_NOT_FINITE",
                "The audio has NaN or infinite samples. Fix the step that made it, or leave it out.");
}

}  // namespace

Conformer::Conformer(Wanted wanted) : wanted_(std::move(wanted)) {
  const int sample_rate = wanted_.sample_rate;
  if (sample_rate != kOwnRate && !is_supported(sample_rate)) {
    throw Failure("INVALID_ARGUMENT", "Audio can't be resampled to ", sample_rate, " Hz. Ask for ", kMinSampleRate,
                  " to ", kMaxSampleRate, " Hz.");
  }
  result_.sample_rate = sample_rate;
}

void Conformer::start(int sample_rate, uint64_t frames_ahead) {
  if (!is_supported(sample_rate)) {
    throw Failure("AUDIO_UNREADABLE", "The sample rate is ", sample_rate, " Hz, outside ", kMinSampleRate, " to ",
                  kMaxSampleRate, " Hz. Correct it if it is wrong, or else resample the audio.");
  }
  if (result_.sample_rate == kOwnRate) result_.sample_rate = sample_rate;
  if (sample_rate != input_rate_) {
    flush();
    input_rate_ = sample_rate;
    if (input_rate_ != result_.sample_rate) resampler_.emplace(input_rate_, result_.sample_rate);
  }
  check_room(frames_ahead);
}

void Conformer::add(std::span<const float> interleaved, size_t channels) {
  auto mono = interleaved;
  if (!wanted_.channels.empty()) {
    mono = average_chosen(interleaved, channels);
  } else if (channels > 1) {
    mono = average(interleaved, channels);
  }
  check_finite(mono);
  check_room(mono.size());
  if (resampler_) {
    resampler_->add(mono, result_.samples);
  } else {
    result_.samples.append(mono);
  }
  if (!wanted_.take_block || result_.samples.size() < kHandedSamples) return;
  if (resampler_) check_finite(result_.samples.span());
  handed_ += result_.samples.size();
  wanted_.take_block({std::exchange(result_.samples, {}), result_.sample_rate});
}

Waveform Conformer::finish() {
  // Samples near the largest float overflow in the filter.
  const bool resampled = resampler_.has_value();
  flush();
  if (resampled) check_finite(result_.samples.span());
  if (handed_ + result_.samples.size() == 0) throw no_samples();
  return std::move(result_);
}

Waveform Conformer::convert(Waveform waveform) {
  const std::span<const float> samples = waveform.samples.span();
  start(waveform.sample_rate, samples.size());
  if (resampler_) {
    for (size_t offset = 0; offset < samples.size(); offset += kBlockSamples) {
      check_interrupt();
      add(samples.subspan(offset, std::min(kBlockSamples, samples.size() - offset)), /*channels=*/1);
    }
  } else {
    check_finite(samples);
    result_.samples = std::move(waveform.samples);
  }
  return finish();
}

std::span<const float> Conformer::average(std::span<const float> interleaved, size_t channels) {
  mono_.resize(interleaved.size() / channels);
  for (size_t i = 0; i < mono_.size(); ++i) {
    const auto frame = interleaved.subspan(i * channels, channels);
    mono_[i] = static_cast<float>(std::accumulate(frame.begin(), frame.end(), 0.0) / static_cast<double>(channels));
  }
  return mono_;
}

std::span<const float> Conformer::average_chosen(std::span<const float> interleaved, size_t channels) {
  if (const size_t last = std::ranges::max(wanted_.channels); last >= channels) {
    throw Failure("AUDIO_UNREADABLE", "There is no channel ", last, " in audio of ", channels,
                  ". Correct the manifest, where channels count from 0.");
  }
  mono_.resize(interleaved.size() / channels);
  for (size_t i = 0; i < mono_.size(); ++i) {
    double sum = 0;
    for (const size_t channel : wanted_.channels) sum += interleaved[i * channels + channel];
    mono_[i] = static_cast<float>(sum / static_cast<double>(wanted_.channels.size()));
  }
  return mono_;
}

void Conformer::check_room(uint64_t frames) const {
  const double rate = result_.sample_rate;
  const double samples =
      static_cast<double>(handed_ + result_.samples.size()) + static_cast<double>(frames) * rate / input_rate_;
  // Half a sample allows for the rounding of a duration that was worked out from a count.
  if (samples > (rate * wanted_.max_seconds) + 0.5) {
    throw Failure("AUDIO_TOO_LONG", "The audio lasts over the limit of ", wanted_.max_seconds,
                  " s. Give a shorter clip.");
  }
  const double most = std::min(rate * kMaxHours * 3600, static_cast<double>(kMaxSamples));
  if (samples <= most) return;
  throw Failure("AUDIO_TOO_LONG", "The audio lasts over ", most / rate / 3600, " hours, the most that is read at ",
                result_.sample_rate, " Hz. Cut it with `ffmpeg -i INPUT -f segment -segment_time 3600 part%03d.flac`.");
}

void Conformer::flush() {
  if (resampler_) resampler_->flush(result_.samples);
  resampler_.reset();
}

}  // namespace speechtok::audio
