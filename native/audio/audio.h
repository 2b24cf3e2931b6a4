#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "core/buffer.h"

namespace speechtok::audio {

/// One channel of finite samples.
struct Waveform {
  Buffer<float> samples;
  int sample_rate = 0;
};

/// The length of one channel, at the audio's own rate.
struct Length {
  static Length of(uint64_t frames, int sample_rate) {
    return {frames, sample_rate > 0 ? static_cast<double>(frames) / sample_rate : 0};
  }

  uint64_t frames = 0;
  double seconds = 0;
};

/// Asks for the audio's own sample rate.
constexpr int kOwnRate = 0;

/// What a caller wants of the audio.
struct Wanted {
  int sample_rate = kOwnRate;
  /// The channels to average, counted from 0. Empty for all.
  std::vector<size_t> channels{};
  /// Longer audio is refused, without decoding the rest.
  double max_seconds = std::numeric_limits<double>::infinity();
  /// If it is set, it gets the samples block by block as they are decoded, and the result has only the rest.
  std::function<void(Waveform)> take_block{};
};

// Far beyond real use. They keep a damaged header from turning a small file into all of the machine's memory.
constexpr int kMinSampleRate = 1'000;
constexpr int kMaxSampleRate = 768'000;
constexpr int kMaxHours = 24;
constexpr uint64_t kMaxSamples = UINT32_MAX;  // What a typed array holds in Node 20.

// Each of these averages channels and resamples block by block, so that only the result is ever held whole. They may
// run on many threads at once, and throw a Failure whose message gives cause and cure; the caller adds the name.
Waveform decode_file(const std::string& path, const Wanted& wanted);
/// Reads part of a file, such as a stored member of a zip archive. Here alone, it may be an npy waveform.
Waveform decode_range(const std::string& path, uint64_t offset, uint64_t length, const Wanted& wanted);
Waveform decode_bytes(std::span<const uint8_t> bytes, const Wanted& wanted);
Waveform conform(Waveform waveform, const Wanted& wanted);

// These read the length from the header and decode only if it has none, so they may overlook damage.
Length measure_file(const std::string& path);
Length measure_range(const std::string& path, uint64_t offset, uint64_t length);

/// The versions of the libraries in use, such as "1.2.0".
std::string sndfile_version();
std::string soxr_version();

}  // namespace speechtok::audio
