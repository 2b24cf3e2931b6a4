#include "ops/smooth_snake.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>

#include <algorithm>
#include <utility>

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
    : RowOp(target), snake_(std::move(snake)), up_(up_taps.flatten() * 2), down_(down_taps.flatten()) {
  TORCH_CHECK(up_.numel() == simd::kSmoothingTaps && down_.numel() == simd::kSmoothingTaps, "not 12 taps");
  if (kernels() != nullptr) return;
  const auto phases = up_.flip(0).view({-1, 2}).unbind(/*dim=*/1);
  const auto zero = up_.new_zeros({1});
  up_ = at::cat({phases[0], zero, zero, phases[1]}).view({2, 1, -1}).repeat({snake_.width(), 1, 1});
  down_ = down_.repeat({snake_.width(), 1, 1});
}

at::Tensor SmoothSnake::plain(const Packed& input) const {
  auto segments = input.segments();
  for (auto& segment : segments) {
    const auto phases = filter_with_edges(segment, up_, /*stride=*/1).unflatten(1, {-1, 2});
    const auto doubled = Packed::single(phases.transpose(1, 2).flatten(0, 1));
    segment = filter_with_edges(snake_(doubled), down_, /*stride=*/2);
  }
  return Packed::join(segments).rows.contiguous();
}

void SmoothSnake::fill(const RowRange& range, float* output) const {
  for (int64_t done = 0; done < range.count; done += simd::kSmoothSnakeRows) {
    RowRange own = range;
    own.first += done;
    own.count = std::min(simd::kSmoothSnakeRows, range.count - done);
    kernels()->smooth_snake({.own = snake_.task_for(own, output + done * range.width),
                             .rows_before = own.first,
                             .rows_after = range.length - own.first - own.count,
                             .up_taps = up_.const_data_ptr<float>(),
                             .down_taps = down_.const_data_ptr<float>()});
  }
}

}  // namespace speechtok::ops
