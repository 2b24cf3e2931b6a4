#pragma once

#include <ATen/core/Tensor.h>

#include "ops/tuning.h"

namespace speechtok::ops {

/// The Snake activation, x + sin^2(alpha x) / beta, with one alpha and one beta for each channel.
class Snake {
 public:
  /// alpha, beta: one value for each channel, in any shape.
  Snake(const at::Tensor& alpha, const at::Tensor& beta, const Target& target);
  Snake(const at::Tensor& alpha, const Target& target) : Snake(alpha, alpha, target) {}

  /// input: float32 [rows, channels]. Returns the same shape.
  at::Tensor operator()(const at::Tensor& input) const;

  /// The kernel's task for some rows, for a tuned op that runs this activation as a part of its own work.
  simd::SnakeRows task_for(const float* input, float* output, int64_t rows) const;
  int64_t width() const { return frequencies_.numel(); }

 private:
  at::Tensor frequencies_;
  at::Tensor amplitudes_;
  const simd::Kernels* kernels_;
};

}  // namespace speechtok::ops
