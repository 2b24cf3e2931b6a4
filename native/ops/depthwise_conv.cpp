#include "ops/depthwise_conv.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/empty_like.h>

#include <algorithm>
#include <utility>

#include "core/interrupt.h"
#include "core/profile.h"
#include "ops/parallel.h"

namespace speechtok::ops {

DepthwiseConv::DepthwiseConv(const at::Tensor& weight, const at::Tensor& bias, int64_t pad_before, const Target& target,
                             int64_t dilation, std::optional<Snakes> snakes)
    : kernels_(kernels_for(target)),
      taps_(weight.size(2)),
      dilation_(dilation),
      pad_before_(pad_before),
      filters_(kernels_ == nullptr ? weight : weight.squeeze(1).t().contiguous()),
      bias_(bias.defined() ? bias.contiguous() : weight.new_zeros({weight.size(0)})),
      snakes_(std::move(snakes)) {
  TORCH_CHECK(!snakes_ || (snakes_->before.width() == width() && snakes_->after.width() == width()),
              "a Snake of another width");
}

at::Tensor DepthwiseConv::operator()(const Packed& input) const {
  check_interrupt();
  const Stage stage("convolutions");
  TORCH_CHECK(input.rows.size(1) == width(), "expected ", width(), " channels, got ", input.rows.size(1));
  if (kernels_ != nullptr) return tuned(input.with(input.rows.to(c10::kFloat).contiguous()));
  return snakes_ ? snakes_->after(plain(input.with(snakes_->before(input.rows)))) : plain(input);
}

at::Tensor DepthwiseConv::plain(const Packed& input) const {
  // The segments are filtered as one signal, with enough zeros between them that none sees another.
  const auto gap = input.rows.new_zeros({padding(), width()});
  std::vector<at::Tensor> parts{gap.narrow(0, 0, pad_before_)};
  for (size_t index = 0; index < input.count(); ++index) parts.insert(parts.end(), {input.segment(index), gap});
  const auto spaced = at::cat(parts).to(c10::kFloat).contiguous();
  const auto filtered = at::conv1d(spaced.t(), filters_, bias_, /*stride=*/1, "valid", dilation_, width()).t();
  std::vector<at::Tensor> segments(input.count());
  for (size_t index = 0; index < input.count(); ++index) {
    const int64_t start = input.offsets[index] + static_cast<int64_t>(index) * padding();
    segments[index] = filtered.narrow(0, start, input.length(index));
  }
  return at::cat(segments).contiguous();
}

at::Tensor DepthwiseConv::tuned(const Packed& input) const {
  // A task also reads the rows around its own, so it must be several times as long as the filter.
  const int64_t rows_per_task = std::max(divide_up(32768, width()), 4 * padding());
  std::vector<std::pair<size_t, int64_t>> tasks;
  for (size_t index = 0; index < input.count(); ++index) {
    for (int64_t first = 0; first < input.length(index); first += rows_per_task) tasks.emplace_back(index, first);
  }
  auto output = at::empty_like(input.rows);
  parallel_tasks(std::ssize(tasks), [&](int64_t task) {
    const auto [index, first] = tasks[task];
    const int64_t start = input.offsets[index] * width();
    filter_rows(input.rows.const_data_ptr<float>() + start, output.mutable_data_ptr<float>() + start,
                input.length(index), first, std::min(rows_per_task, input.length(index) - first));
  });
  return output;
}

void DepthwiseConv::filter_rows(const float* input, float* output, int64_t length, int64_t first, int64_t count) const {
  const int64_t channels = width();
  const auto padded = bias_.new_empty({count + padding(), channels});
  // Row 0 of `padded` is the row `origin` of the segment. The rows from `low` to `high` exist, and the rest are zeros.
  const int64_t origin = first - pad_before_;
  const int64_t low = std::max<int64_t>(0, origin);
  const int64_t high = std::min(length, origin + padded.size(0));
  float* const begin = padded.mutable_data_ptr<float>();
  float* const existing = begin + (low - origin) * channels;
  std::fill(begin, existing, 0.0F);
  std::fill(begin + (high - origin) * channels, begin + padded.numel(), 0.0F);
  if (snakes_) {
    kernels_->snake(snakes_->before.task_for(input + low * channels, existing, high - low));
  } else {
    std::copy(input + low * channels, input + high * channels, existing);
  }
  float* const own = output + first * channels;
  kernels_->filter_channels({.input = begin,
                             .filters = filters_.const_data_ptr<float>(),
                             .bias = bias_.const_data_ptr<float>(),
                             .output = own,
                             .rows = count,
                             .width = channels,
                             .taps = taps_,
                             .dilation = dilation_});
  if (snakes_) kernels_->snake(snakes_->after.task_for(own, own, count));
}

}  // namespace speechtok::ops
