#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/packed.h"
#include "core/weights.h"
#include "layers/time_norm.h"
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
  /// Normalises and activates the first convolution's [rows, channels].
  using FirstNorm = std::function<at::Tensor(const at::Tensor&)>;

  int64_t samples_for(int64_t frames) const { return receptive_field_ + (frames - 1) * hop_; }
  /// Both return the rows of `output`, which has its offsets already.
  at::Tensor chunk_by_chunk(const Packed& chunks, Packed output) const;
  at::Tensor as_one_signal(const Packed& chunks, const Packed& output) const;
  at::Tensor forward(const at::Tensor& samples, const FirstNorm& first_norm) const;

  Target target_;
  int64_t crop_multiple_;
  int64_t hop_ = 1;
  int64_t receptive_field_ = 1;
  std::vector<ops::Conv1d> convs_;
  std::vector<ops::Norm> norms_;
  std::optional<TimeNorm> time_norm_;
};

}  // namespace speechtok
