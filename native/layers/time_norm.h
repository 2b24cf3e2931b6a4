#pragma once

#include <vector>

#include "core/packed.h"
#include "core/weights.h"

namespace speechtok {

/// GroupNorm with a group per channel, after a front end's first convolution. It needs each channel's mean and variance
/// over the whole chunk, which no tile sees. But a channel is a linear function w . x of the window x, so they are
/// w . mean(x) and w' cov(x) w, and the windows are only ten samples wide.
class TimeNorm {
 public:
  /// The norm, reduced to a scale and a shift. Each is [chunks, channels].
  struct Affine {
    at::Tensor scale;
    at::Tensor shift;
  };

  /// filters: [channels, 1, kernel], that convolution's weights.
  TimeNorm(const Weights& norm, const at::Tensor& filters, int64_t stride);

  /// samples: one chunk.
  Affine of_chunk(const at::Tensor& samples) const;

  /// For chunks that lie in one signal, each starting a new slot of `slot_samples`, a multiple of the stride.
  /// lengths: the samples of each chunk. owners: int64, the chunk of each slot.
  Affine of_slots(const at::Tensor& signal, int64_t slot_samples, const std::vector<int64_t>& lengths,
                  const at::Tensor& owners) const;

 private:
  /// The sums of each chunk's windows, [chunks, kernel], of their outer products, and their number, [chunks, 1].
  Affine from_sums(const at::Tensor& sums, const at::Tensor& products, const at::Tensor& counts) const;

  int64_t stride_;
  at::Tensor filters_;  // float64 [channels, kernel]
  at::Tensor scale_;    // float64 [channels]
  at::Tensor shift_;
};

}  // namespace speechtok
