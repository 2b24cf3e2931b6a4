#pragma once

#include <span>
#include <vector>

#include "core/buffer.h"
#include "core/weights.h"
#include "ops/linear.h"

namespace speechtok {

/// Silero VAD on one recording at 16 kHz: the probability that each window of 512 samples holds speech.
class SileroVad {
 public:
  static constexpr int kSampleRate = 16'000;

  /// `weights` has the names of the makers' safetensors file, and lies on the CPU.
  explicit SileroVad(const Weights& weights);

  /// Takes the next samples. How the recording is cut into pieces does not change the result.
  void add(std::span<const float> samples);
  /// Fills the last window with zeros, and gives the probabilities of all.
  Buffer<float> finish();

 private:
  /// Runs the first `windows` of the waiting samples.
  void run(int64_t windows);
  /// windows: [count, 576], each with the 64 samples before it. Returns the LSTM's input, [count, 128].
  at::Tensor embed(const at::Tensor& windows) const;

  ops::Linear spectrum_;
  std::vector<ops::Linear> convolutions_;
  ops::Linear input_gates_;
  at::Tensor hidden_gates_;  // [512, 128]
  ops::Linear output_;

  std::vector<float> waiting_;  // The 64 samples before the next window, and those that have come since.
  at::Tensor hidden_;           // [128]
  std::vector<float> cell_;
  Buffer<float> probabilities_;
};

}  // namespace speechtok
