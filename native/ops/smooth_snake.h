#pragma once

#include "ops/snake.h"

namespace speechtok::ops {

/// A Snake that runs at twice the rate, between two low-pass filters, so that its overtones do not alias (Lee and
/// others, 2023). In each channel, with the nearest edge value for an index out of range:
///   u[2t] = 2 sum_j up[2j + 1] x[t + 2 - j], and u[2t + 1] = 2 sum_j up[2j] x[t + 3 - j], for j from 0 to 5;
///   y[t] = sum_k down[k] snake(u)[2t + k - 5], for k from 0 to 11.
class SmoothSnake final : public RowOp {
 public:
  /// up_taps, down_taps: 12 values each, in any shape.
  SmoothSnake(Snake snake, const at::Tensor& up_taps, const at::Tensor& down_taps, const Target& target);

  int64_t reach() const override { return simd::kSmoothingTaps / 2 - 1; }

 private:
  at::Tensor plain(const Packed& input) const override;
  void fill(const RowRange& range, float* output) const override;

  Snake snake_;
  at::Tensor up_;    // Tuned: the doubled taps. Plain: [2 * channels, 1, 7], a filter for each channel and phase.
  at::Tensor down_;  // Tuned: the taps. Plain: [channels, 1, 12].
};

}  // namespace speechtok::ops
