#pragma once

#include <ATen/core/Tensor.h>

#include "core/packed.h"
#include "ops/snake.h"
#include "ops/tuning.h"

namespace speechtok::ops {

/// A convolution along time with one filter for each channel, channels last, in float32. Each segment is padded with
/// zeros on its own, and keeps its length.
class DepthwiseConv {
 public:
  /// Activations on either side of the filter. On a CPU all three then work on a few rows while those are in the cache.
  struct Snakes {
    Snake before;
    Snake after;
  };

  /// weight: [channels, 1, kernel]. bias: [channels], or undefined. pad_before: kernel - 1 makes it causal.
  DepthwiseConv(const at::Tensor& weight, const at::Tensor& bias, int64_t pad_before, const Target& target,
                int64_t dilation = 1, std::optional<Snakes> snakes = {});

  /// input: [time, channels] per segment. Returns [rows, channels].
  at::Tensor operator()(const Packed& input) const;

  int64_t pad_before() const { return pad_before_; }
  int64_t width() const { return bias_.numel(); }

 private:
  at::Tensor plain(const Packed& input) const;
  at::Tensor tuned(const Packed& input) const;
  /// Gives `count` rows from `first` on, of a segment of `length` rows. Both pointers are to the segment's first row.
  void filter_rows(const float* input, float* output, int64_t length, int64_t first, int64_t count) const;
  /// The zeros on both sides of a segment together.
  int64_t padding() const { return (taps_ - 1) * dilation_; }

  const simd::Kernels* kernels_;
  int64_t taps_;
  int64_t dilation_;
  int64_t pad_before_;
  at::Tensor filters_;  // Tuned: [kernel, channels]. Plain: as given.
  at::Tensor bias_;
  std::optional<Snakes> snakes_;
};

}  // namespace speechtok::ops
