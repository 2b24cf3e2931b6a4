#pragma once

#include <optional>
#include <vector>

#include "core/packed.h"
#include "core/weights.h"
#include "ops/conv.h"
#include "ops/norm.h"

namespace speechtok {

/// The stack of strided convolutions that takes wav2vec 2.0 and its relatives from samples to frames. Its first layer
/// yields 655 MB for 100 s of audio, so it runs in tiles.
class ConvFrontEnd {
 public:
  ConvFrontEnd(const Weights& weights, const Settings& settings);

  /// chunks: [samples] per segment. Returns [frames, width] per segment.
  Packed operator()(const Packed& chunks) const;

  int64_t hop() const { return hop_; }
  int64_t min_samples() const { return samples_for(crop_multiple_); }
  int64_t width() const { return convs_.back().out_width(); }

 private:
  /// GroupNorm with a group per channel, after the first convolution.
  struct TimeNorm {
    at::Tensor filters;  // float64 [channels, kernel]: that convolution's weights
    at::Tensor scale;    // float64 [channels]
    at::Tensor shift;
  };

  int64_t samples_for(int64_t frames) const { return receptive_field_ + (frames - 1) * hop_; }
  ops::Norm first_norm(const at::Tensor& chunk) const;
  at::Tensor forward(const at::Tensor& samples, const ops::Norm& first_norm) const;

  Target target_;
  int64_t crop_multiple_;
  int64_t hop_ = 1;
  int64_t receptive_field_ = 1;
  std::vector<ops::Conv1d> convs_;
  std::vector<ops::Norm> norms_;
  std::optional<TimeNorm> time_norm_;
};

}  // namespace speechtok
