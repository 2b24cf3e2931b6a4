#pragma once

#include <ATen/core/Tensor.h>

#include "core/packed.h"
#include "ops/tuning.h"

namespace speechtok::ops {

/// A convolution along time with one filter for each channel, channels last, in float32. Each segment is padded with
/// zeros on its own, and keeps its length.
class DepthwiseConv {
 public:
  /// weight: [channels, 1, kernel]. bias: [channels], or undefined. pad_before: kernel - 1 makes it causal.
  DepthwiseConv(const at::Tensor& weight, const at::Tensor& bias, int64_t pad_before, const Target& target);

  /// input: [time, channels] per segment. Returns [rows, channels].
  at::Tensor operator()(const Packed& input) const;

 private:
  at::Tensor plain(const Packed& input, const at::Tensor& spaced) const;
  at::Tensor tuned(const Packed& input, const at::Tensor& spaced) const;
  /// The row of the spaced input where the first window of a segment starts.
  int64_t start_of(const Packed& input, size_t index) const;

  const simd::Kernels* kernels_;
  int64_t taps_;
  int64_t pad_before_;
  at::Tensor filters_;  // Tuned: [kernel, channels]. Plain: as given.
  at::Tensor bias_;
};

}  // namespace speechtok::ops
