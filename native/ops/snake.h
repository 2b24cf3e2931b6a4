#pragma once

#include <ATen/core/Tensor.h>

#include "ops/tuning.h"

namespace speechtok::ops {

/// The Snake activation, x + sin^2(alpha x) / alpha, with one alpha for each channel.
class Snake {
 public:
  /// alpha: one value for each channel, in any shape.
  Snake(const at::Tensor& alpha, const Target& target);

  /// input: float32 [rows, channels]. Returns the same shape.
  at::Tensor operator()(const at::Tensor& input) const;

 private:
  at::Tensor frequencies_;
  at::Tensor amplitudes_;
  const simd::Kernels* kernels_;
};

}  // namespace speechtok::ops
