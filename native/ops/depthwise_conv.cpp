#include "ops/depthwise_conv.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>

#include <algorithm>

#include "core/interrupt.h"
#include "core/profile.h"
#include "ops/parallel.h"

namespace speechtok::ops {

DepthwiseConv::DepthwiseConv(const at::Tensor& weight, const at::Tensor& bias, int64_t pad_before, const Target& target)
    : kernels_(kernels_for(target)),
      taps_(weight.size(2)),
      pad_before_(pad_before),
      filters_(kernels_ == nullptr ? weight : weight.squeeze(1).t().contiguous()),
      bias_(bias.defined() ? bias.contiguous() : weight.new_zeros({weight.size(0)})) {}

at::Tensor DepthwiseConv::operator()(const Packed& input) const {
  check_interrupt();
  const Stage stage("convolutions");
  TORCH_CHECK(input.rows.size(1) == bias_.numel(), "expected ", bias_.numel(), " channels, got ", input.rows.size(1));
  const auto gap = input.rows.new_zeros({taps_ - 1, input.rows.size(1)});
  std::vector<at::Tensor> parts{gap.narrow(0, 0, pad_before_)};
  for (size_t index = 0; index < input.count(); ++index) parts.insert(parts.end(), {input.segment(index), gap});
  const auto spaced = at::cat(parts).to(c10::kFloat).contiguous();
  return kernels_ == nullptr ? plain(input, spaced) : tuned(input, spaced);
}

int64_t DepthwiseConv::start_of(const Packed& input, size_t index) const {
  return input.offsets[index] + static_cast<int64_t>(index) * (taps_ - 1);
}

at::Tensor DepthwiseConv::plain(const Packed& input, const at::Tensor& spaced) const {
  const auto filtered =
      at::conv1d(spaced.t(), filters_, bias_, /*stride=*/1, "valid", /*dilation=*/1, bias_.numel()).t();
  std::vector<at::Tensor> segments(input.count());
  for (size_t index = 0; index < input.count(); ++index) {
    segments[index] = filtered.narrow(0, start_of(input, index), input.length(index));
  }
  return at::cat(segments).contiguous();
}

at::Tensor DepthwiseConv::tuned(const Packed& input, const at::Tensor& spaced) const {
  constexpr int64_t kRowsPerTask = 48;
  const int64_t width = spaced.size(1);
  auto output = spaced.new_empty(input.rows.sizes());
  std::vector<simd::ChannelFilters> tasks;
  for (size_t index = 0; index < input.count(); ++index) {
    for (int64_t row = 0; row < input.length(index); row += kRowsPerTask) {
      tasks.push_back({
          .input = spaced.const_data_ptr<float>() + (start_of(input, index) + row) * width,
          .filters = filters_.const_data_ptr<float>(),
          .bias = bias_.const_data_ptr<float>(),
          .output = output.mutable_data_ptr<float>() + (input.offsets[index] + row) * width,
          .rows = std::min(kRowsPerTask, input.length(index) - row),
          .width = width,
          .taps = taps_,
      });
    }
  }
  parallel_tasks(std::ssize(tasks), [&](int64_t index) { kernels_->filter_channels(tasks[index]); });
  return output;
}

}  // namespace speechtok::ops
