#include "ops/smooth_snake.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/empty_like.h>

#include <algorithm>
#include <utility>

#include "core/profile.h"
#include "ops/parallel.h"

namespace speechtok::ops {
namespace {

/// Filters each channel of [time, channels], whose first and last rows are repeated. Returns [time, filters].
at::Tensor filter_with_edges(const at::Tensor& rows, const at::Tensor& filters, int64_t stride) {
  const int64_t before = (filters.size(2) - 1) / 2;
  const auto first = rows.slice(0, 0, 1).expand({before, -1});
  const auto last = rows.slice(0, -1).expand({filters.size(2) - 1 - before, -1});
  return at::conv1d(at::cat({first, rows, last}).t(), filters, {}, stride, "valid", /*dilation=*/1, rows.size(1)).t();
}

}  // namespace

SmoothSnake::SmoothSnake(Snake snake, const at::Tensor& up_taps, const at::Tensor& down_taps, const Target& target)
    : snake_(std::move(snake)), kernels_(kernels_for(target)), up_(up_taps.flatten() * 2), down_(down_taps.flatten()) {
  TORCH_CHECK(up_.numel() == simd::kSmoothingTaps && down_.numel() == simd::kSmoothingTaps, "not 12 taps");
  if (kernels_ != nullptr) return;
  const auto phases = up_.flip(0).view({-1, 2}).unbind(/*dim=*/1);
  const auto zero = up_.new_zeros({1});
  up_ = at::cat({phases[0], zero, zero, phases[1]}).view({2, 1, -1}).repeat({snake_.width(), 1, 1});
  down_ = down_.repeat({snake_.width(), 1, 1});
}

at::Tensor SmoothSnake::operator()(const Packed& input) const {
  const Stage stage("activations");
  TORCH_CHECK(input.rows.size(1) == snake_.width(), "expected ", snake_.width(), " channels, got ", input.rows.size(1));
  if (kernels_ != nullptr) return tuned(input.with(input.rows.contiguous()));
  auto segments = input.segments();
  for (auto& segment : segments) segment = plain(segment);
  return Packed::join(segments).rows.contiguous();
}

at::Tensor SmoothSnake::plain(const at::Tensor& segment) const {
  const auto doubled =
      filter_with_edges(segment, up_, /*stride=*/1).unflatten(1, {-1, 2}).transpose(1, 2).flatten(0, 1);
  return filter_with_edges(snake_(doubled), down_, /*stride=*/2);
}

at::Tensor SmoothSnake::tuned(const Packed& input) const {
  auto output = at::empty_like(input.rows);
  std::vector<simd::SmoothSnakeRows> tasks;
  for (size_t index = 0; index < input.count(); ++index) {
    const int64_t start = input.offsets[index] * snake_.width();
    const auto segment = snake_.task_for(input.rows.const_data_ptr<float>() + start,
                                         output.mutable_data_ptr<float>() + start, input.length(index));
    for (int64_t first = 0; first < segment.rows; first += simd::kSmoothSnakeRows) {
      tasks.push_back({segment, first, std::min(simd::kSmoothSnakeRows, segment.rows - first),
                       up_.const_data_ptr<float>(), down_.const_data_ptr<float>()});
    }
  }
  parallel_tasks(std::ssize(tasks), [&](int64_t index) { kernels_->smooth_snake(tasks[index]); });
  return output;
}

}  // namespace speechtok::ops
