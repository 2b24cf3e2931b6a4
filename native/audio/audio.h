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

// Far beyond real use. They keep a damaged header from turning a small file into all of the machine's memory.
constexpr int kMinSampleRate = 1'000;
constexpr int kMaxSampleRate = 768'000;
constexpr int kMaxHours = 24;
constexpr uint64_t kMaxSamples = UINT32_MAX;  // What a typed array holds in Node 20.

// Each of these averages channels and resamples block by block, so that only the result is ever held whole. They may
// run on many threads at once, and throw a Failure whose message gives cause and cure; the caller adds the name.
Waveform decode_file(const std::string& path, int sample_rate);
/// Reads part of a file, such as a stored member of a zip archive. Here alone, it may be an npy waveform.
Waveform decode_range(const std::string& path, uint64_t offset, uint64_t length, int sample_rate);
Waveform decode_bytes(std::span<const uint8_t> bytes, int sample_rate);
Waveform conform(Waveform waveform, int sample_rate);

/// Samples per channel at the file's own rate. It decodes only where no header tells, so it may overlook damage.
uint64_t count_frames(const std::string& path);

/// The versions of the libraries in use, such as "1.2.0".
std::string sndfile_version();
std::string soxr_version();

}  // namespace speechtok::audio
