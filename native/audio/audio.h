#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "core/buffer.h"

namespace speechtok::audio {

/// One channel of finite samples.
struct Waveform {
  Buffer<float> samples;
  int sample_rate = 0;
};

/// Asks for the audio's own sample rate.
constexpr int kOwnRate = 0;

// Each of these averages channels and resamples block by block, so that only the result is ever held whole. They may
// run on many threads at once, and throw a Failure whose message gives cause and cure; the caller adds the name.
Waveform decode_file(const std::string& path, int sample_rate);
Waveform decode_bytes(std::span<const uint8_t> bytes, int sample_rate);
Waveform conform(Waveform waveform, int sample_rate);

}  // namespace speechtok::audio
