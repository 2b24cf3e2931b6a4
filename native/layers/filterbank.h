#pragma once

#include <ATen/core/Tensor.h>

#include "core/buffer.h"

// Log-mel front ends. Each replaces a whole 16 kHz clip, in place, with its [frames, bands] at 100 frames a second.
// They work on the CPU in float64.
namespace speechtok::filterbank {

constexpr int kSampleRate = 16000;
constexpr int64_t kHop = 160;
constexpr int64_t kWindow = 400;

/// Whisper's: centred Hann windows, Slaney's mel scale, and a floor 80 dB under the loudest value of the clip.
class Whisper {
 public:
  explicit Whisper(int64_t bands);

  /// clip: over 200 samples. It gives one frame for each whole hop.
  void operator()(Buffer<float>& clip) const;

 private:
  at::Tensor window_;
  at::Tensor filters_;  // [bins, bands]
};

/// w2v-BERT's, after Kaldi: each band is then brought to zero mean and unit variance over the whole clip.
class Kaldi {
 public:
  static constexpr int64_t kBands = 80;
  /// A variance needs at least two frames.
  static constexpr int64_t kMinSamples = kWindow + kHop;

  Kaldi();

  /// clip: kMinSamples or more. It gives one frame for each whole window.
  void operator()(Buffer<float>& clip) const;
  /// The same, short of standardising the bands.
  void log_energies(Buffer<float>& clip) const;

 private:
  at::Tensor window_;
  at::Tensor filters_;  // [bins, bands]
};

}  // namespace speechtok::filterbank
