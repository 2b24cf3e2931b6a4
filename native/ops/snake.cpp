#include "ops/snake.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/addcmul.h>

namespace speechtok::ops {

Snake::Snake(const at::Tensor& alpha, const at::Tensor& beta, const Target& target)
    : RowOp(target), frequencies_(alpha.flatten().contiguous()), amplitudes_((beta.flatten() + 1e-9).reciprocal()) {}

at::Tensor Snake::plain(const Packed& input) const {
  auto sines = (input.rows * frequencies_).sin_();
  return at::addcmul(input.rows, sines.mul_(sines), amplitudes_);
}

simd::SnakeRows Snake::task_for(const RowRange& range, float* output) const {
  TORCH_CHECK(range.width == width(), "expected ", width(), " channels, got ", range.width);
  return {.input = range.first_row(),
          .output = output,
          .rows = range.count,
          .width = range.width,
          .frequencies = frequencies_.const_data_ptr<float>(),
          .amplitudes = amplitudes_.const_data_ptr<float>()};
}

}  // namespace speechtok::ops
