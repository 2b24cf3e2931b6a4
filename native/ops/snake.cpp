#include "ops/snake.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/addcmul.h>
#include <ATen/ops/empty_like.h>

#include <algorithm>

#include "core/profile.h"
#include "ops/parallel.h"

namespace speechtok::ops {

Snake::Snake(const at::Tensor& alpha, const at::Tensor& beta, const Target& target)
    : frequencies_(alpha.flatten().contiguous()),
      amplitudes_((beta.flatten() + 1e-9).reciprocal()),
      kernels_(kernels_for(target)) {}

at::Tensor Snake::operator()(const at::Tensor& input) const {
  const Stage stage("activations");
  TORCH_CHECK(input.size(1) == width(), "expected ", width(), " channels, got ", input.size(1));
  if (kernels_ == nullptr) {
    auto sines = (input * frequencies_).sin_();
    return at::addcmul(input, sines.mul_(sines), amplitudes_);
  }
  const auto rows = input.contiguous();
  auto output = at::empty_like(rows);
  const int64_t rows_per_task = divide_up(32768, width());
  parallel_tasks(divide_up(rows.size(0), rows_per_task), [&](int64_t task) {
    const int64_t first = task * rows_per_task;
    kernels_->snake(task_for(rows.const_data_ptr<float>() + first * width(),
                             output.mutable_data_ptr<float>() + first * width(),
                             std::min(rows_per_task, rows.size(0) - first)));
  });
  return output;
}

simd::SnakeRows Snake::task_for(const float* input, float* output, int64_t rows) const {
  return {input, output, rows, width(), frequencies_.const_data_ptr<float>(), amplitudes_.const_data_ptr<float>()};
}

}  // namespace speechtok::ops
