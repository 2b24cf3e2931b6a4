#include "ops/conv.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <utility>

#include "core/interrupt.h"

namespace speechtok::ops {

Conv1d::Conv1d(const at::Tensor& weight, at::Tensor bias, ConvShape shape, const Target& target)
    : shape_(shape),
      kernel_(weight.size(2)),
      group_in_(weight.size(1)),
      group_out_(weight.size(0) / shape.groups),
      bias_(std::move(bias)) {
  TORCH_CHECK(shape.stride > 0 && shape.dilation > 0 && weight.numel() > 0, "empty convolution");
  const auto matrices = weight.transpose(1, 2).reshape({shape.groups, group_out_, -1}).transpose(1, 2);
  if (const simd::Kernels* kernels = kernels_for(target)) {
    panels_.emplace(matrices, bias_, *kernels);
  } else {
    weight_ = matrices;
  }
}

int64_t Conv1d::output_length(int64_t length) const {
  const int64_t slack = length + shape_.pad_before + shape_.pad_after - span();
  return slack < 0 ? 0 : slack / shape_.stride + 1;
}

Packed Conv1d::operator()(const Packed& input, Activation activation, const at::Tensor& residual) const {
  check_interrupt();
  TORCH_CHECK(input.rows.size(1) == in_width(), "expected ", in_width(), " channels, got ", input.rows.size(1));
  if (!panels_) {
    std::vector<at::Tensor> segments(input.count());
    for (size_t index = 0; index < input.count(); ++index) segments[index] = plain(input.segment(index));
    const Packed output = Packed::join(segments);
    return output.with(activate(residual.defined() ? output.rows + residual : output.rows, activation));
  }
  Packed output{{}, {0}};
  for (size_t index = 0; index < input.count(); ++index) {
    output.offsets.push_back(output.offsets.back() + output_length(input.length(index)));
  }
  output.rows = input.rows.new_empty({output.offsets.back(), out_width()});
  TORCH_CHECK(!residual.defined() || (residual.sizes() == output.rows.sizes() && residual.is_contiguous()),
              "a residual of another shape");
  tuned(*panels_, input, output, activation, residual);
  return output;
}

at::Tensor Conv1d::grouped_and_padded(const Packed& input) const {
  const auto grouped = input.rows.unflatten(1, {shape_.groups, group_in_}).transpose(0, 1);
  if (shape_.pad_before == 0 && shape_.pad_after == 0) return grouped.contiguous();
  const auto before = grouped.new_zeros({shape_.groups, shape_.pad_before, group_in_});
  const auto after = grouped.new_zeros({shape_.groups, shape_.pad_after, group_in_});
  std::vector<at::Tensor> parts;
  for (size_t index = 0; index < input.count(); ++index) {
    parts.insert(parts.end(), {before, grouped.narrow(1, input.offsets[index], input.length(index)), after});
  }
  return at::cat(parts, /*dim=*/1).contiguous();
}

// Windows times weights, not at::conv1d: cuDNN plans anew for every length, and every utterance has its own.
at::Tensor Conv1d::plain(const at::Tensor& segment) const {
  const int64_t length = output_length(segment.size(0));
  if (length == 0) return segment.new_empty({0, out_width()});
  const auto windows = grouped_and_padded(Packed::single(segment))
                           .unfold(/*dimension=*/1, span(), shape_.stride)
                           .slice(/*dim=*/3, 0, span(), shape_.dilation)
                           .transpose(2, 3);  // [groups, length, kernel, group_in]
  const int64_t tile_rows = std::max<int64_t>(1, scratch_elements(segment.device()) / (kernel_ * in_width()));
  std::vector<at::Tensor> tiles;
  for (const auto& tile : windows.split(tile_rows, /*dim=*/1)) {
    tiles.push_back(tile.flatten(2).bmm(weight_).transpose(0, 1).flatten(1));
  }
  const auto output = Packed::join(tiles).rows;
  return bias_.defined() ? output + bias_ : output;
}

void Conv1d::tuned(const PanelMatrix& weights, const Packed& input, const Packed& output, Activation activation,
                   const at::Tensor& residual) const {
  const auto source = grouped_and_padded(input);
  PanelMatrix::Rows windows{
      .data = source.const_data_ptr<float>(),
      .group_stride = source.size(1) * group_in_,
      .row_stride = shape_.stride * group_in_,
      // Without dilation a window is one run of memory; with it, each tap is.
      .run_length = shape_.dilation == 1 ? kernel_ * group_in_ : group_in_,
      .run_stride = shape_.dilation * group_in_,
      .stretches = {},
  };
  for (size_t index = 0; index < input.count(); ++index) {
    const int64_t start = input.offsets[index] + static_cast<int64_t>(index) * (shape_.pad_before + shape_.pad_after);
    windows.stretches.push_back({start * group_in_, output.offsets[index], output.length(index)});
  }
  weights.multiply(windows, output.rows, activation, residual.defined() ? residual.const_data_ptr<float>() : nullptr);
}

}  // namespace speechtok::ops
