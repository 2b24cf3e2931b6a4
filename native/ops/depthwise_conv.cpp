#include "ops/depthwise_conv.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>

#include <utility>

namespace speechtok::ops {

DepthwiseConv::DepthwiseConv(const at::Tensor& weight, const at::Tensor& bias, int64_t pad_before, const Target& target,
                             int64_t dilation, std::optional<Snakes> snakes)
    : RowOp(target),
      taps_(weight.size(2)),
      dilation_(dilation),
      pad_before_(pad_before),
      filters_(kernels() == nullptr ? weight : weight.squeeze(1).t().contiguous()),
      bias_(bias.defined() ? bias.contiguous() : weight.new_zeros({weight.size(0)})),
      snakes_(std::move(snakes)) {}

at::Tensor DepthwiseConv::plain(const Packed& given) const {
  const Packed input = snakes_ ? given.with(snakes_->before(given)) : given;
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
  const Packed output = input.with(at::cat(segments).contiguous());
  return snakes_ ? snakes_->after(output) : output.rows;
}

void DepthwiseConv::fill(const RowRange& range, float* output) const {
  TORCH_CHECK(range.width == width(), "expected ", width(), " channels, got ", range.width);
  const RowRange window{range.segment, range.length, range.width, range.first - pad_before_, range.count + padding()};
  const auto padded = bias_.new_empty({window.count, window.width});
  fill_padded(snakes_ ? &snakes_->before : nullptr, window, padded.mutable_data_ptr<float>());
  kernels()->filter_channels({.input = padded.const_data_ptr<float>(),
                              .filters = filters_.const_data_ptr<float>(),
                              .bias = bias_.const_data_ptr<float>(),
                              .output = output,
                              .rows = range.count,
                              .width = range.width,
                              .taps = taps_,
                              .dilation = dilation_});
  if (snakes_) kernels()->snake(snakes_->after.task_for({output, range.count, range.width, 0, range.count}, output));
}

}  // namespace speechtok::ops
