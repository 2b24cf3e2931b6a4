#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "audio/audio.h"
#include "audio/resampler.h"

namespace speechtok::audio {

/// Builds one Waveform from blocks of any rate and channel count, and holds it to the limits in audio.h.
class Conformer {
 public:
  /// A block size that is small enough to stay in the CPU's cache.
  static constexpr size_t kBlockSamples = 16'384;

  /// With kOwnRate, the result has the rate of the first `start`.
  explicit Conformer(Wanted wanted);

  /// Gives the rate of the blocks that follow. `frames_ahead` serves only to refuse early what would be too long.
  void start(int sample_rate, uint64_t frames_ahead);
  void add(std::span<const float> interleaved, size_t channels);
  Waveform finish();

  /// Does all three steps for samples that are already in memory. It copies nothing if the rate is right.
  Waveform convert(Waveform waveform);

 private:
  std::span<const float> average(std::span<const float> interleaved, size_t channels);
  std::span<const float> average_chosen(std::span<const float> interleaved, size_t channels);
  void check_room(uint64_t frames) const;
  void flush();

  Wanted wanted_;
  Waveform result_;
  uint64_t handed_ = 0;  // The samples that have gone to `take_block`.
  int input_rate_ = 0;
  std::optional<Resampler> resampler_;
  std::vector<float> mono_;
};

}  // namespace speechtok::audio
