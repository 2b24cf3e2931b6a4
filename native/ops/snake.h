#pragma once

#include "ops/row_op.h"

namespace speechtok::ops {

/// The Snake activation, x + sin^2(alpha x) / beta, with one alpha and one beta for each channel.
class Snake final : public RowOp {
 public:
  /// alpha, beta: one value for each channel, in any shape.
  Snake(const at::Tensor& alpha, const at::Tensor& beta, const Target& target);
  Snake(const at::Tensor& alpha, const Target& target) : Snake(alpha, alpha, target) {}

  int64_t width() const { return frequencies_.numel(); }
  /// The kernel's task for a range, for an op that runs this activation as a part of its own work.
  simd::SnakeRows task_for(const RowRange& range, float* output) const;

 private:
  at::Tensor plain(const Packed& input) const override;
  void fill(const RowRange& range, float* output) const override { kernels()->snake(task_for(range, output)); }

  at::Tensor frequencies_;
  at::Tensor amplitudes_;
};

}  // namespace speechtok::ops
