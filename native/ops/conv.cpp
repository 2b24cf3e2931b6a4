#include "ops/conv.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <utility>

#include "core/interrupt.h"

namespace speechtok::ops {
namespace {

constexpr int64_t kRowsPerTask = 192;
constexpr int64_t kDepthPerPass = 256;

/// matrices: [groups, depth, columns]. Returns [groups, panels, depth, panel_width].
at::Tensor in_panels(const at::Tensor& matrices, int64_t panel_width) {
  const int64_t panels = divide_up(matrices.size(2), panel_width);
  const int64_t missing = panels * panel_width - matrices.size(2);
  const auto whole = missing == 0 ? matrices : at::constant_pad_nd(matrices, {0, missing});
  return whole.unflatten(2, {panels, panel_width}).transpose(1, 2).contiguous();
}

struct RowBlock {
  int64_t input_row;
  int64_t output_row;
  int64_t rows;
};

}  // namespace

Conv1d::Conv1d(const at::Tensor& weight, at::Tensor bias, ConvShape shape, const Target& target)
    : shape_(shape),
      kernel_(weight.size(2)),
      group_in_(weight.size(1)),
      group_out_(weight.size(0) / shape.groups),
      kernels_(kernels_for(target)),
      bias_(std::move(bias)) {
  TORCH_CHECK(shape.stride > 0 && shape.dilation > 0 && weight.numel() > 0, "empty convolution");
  TORCH_CHECK(!bias_.defined() || bias_.numel() == out_width(), "convolution bias of another width");
  const auto matrices = weight.transpose(1, 2).reshape({shape.groups, group_out_, -1}).transpose(1, 2);
  weight_ = kernels_ == nullptr ? matrices : in_panels(matrices, kernels_->panel_width);
}

int64_t Conv1d::output_length(int64_t length) const {
  const int64_t slack = length + shape_.pad_before + shape_.pad_after - span();
  return slack < 0 ? 0 : slack / shape_.stride + 1;
}

Packed Conv1d::operator()(const Packed& input) const {
  check_interrupt();
  TORCH_CHECK(input.rows.size(1) == in_width(), "expected ", in_width(), " channels, got ", input.rows.size(1));
  if (kernels_ == nullptr) {
    std::vector<at::Tensor> segments(input.count());
    for (size_t index = 0; index < input.count(); ++index) segments[index] = plain(input.segment(index));
    return Packed::join(segments);
  }
  Packed output{{}, {0}};
  for (size_t index = 0; index < input.count(); ++index) {
    output.offsets.push_back(output.offsets.back() + output_length(input.length(index)));
  }
  output.rows = input.rows.new_empty({output.offsets.back(), out_width()});
  tuned(input, output);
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

void Conv1d::multiply_windows(const float* windows, const float* panel, float* result, int64_t rows,
                              int64_t columns) const {
  // Without dilation a window is one run of memory; with it, each tap is.
  const int64_t run = shape_.dilation == 1 ? kernel_ * group_in_ : group_in_;
  for (int64_t done = 0; done < kernel_ * group_in_;) {
    const int64_t depth = std::min(kDepthPerPass, run - done % run);
    kernels_->multiply({
        .left = windows + done / run * shape_.dilation * group_in_ + done % run,
        .row_stride = shape_.stride * group_in_,
        .depth_stride = 1,
        .panel = panel + done * kernels_->panel_width,
        .result = result,
        .rows = rows,
        .depth = depth,
        .columns = columns,
        .accumulate = done > 0,
    });
    done += depth;
  }
}

void Conv1d::tuned(const Packed& input, const Packed& output) const {
  const auto source = grouped_and_padded(input);
  std::vector<RowBlock> blocks;
  for (size_t index = 0; index < input.count(); ++index) {
    const int64_t start = input.offsets[index] + static_cast<int64_t>(index) * (shape_.pad_before + shape_.pad_after);
    for (int64_t row = 0; row < output.length(index); row += kRowsPerTask) {
      blocks.push_back({start + row * shape_.stride, output.offsets[index] + row,
                        std::min(kRowsPerTask, output.length(index) - row)});
    }
  }

  const int64_t panel_width = kernels_->panel_width;
  const int64_t group_panels = weight_.size(1);
  const int64_t panels = shape_.groups * group_panels;
  const int64_t group_elements = source.size(1) * group_in_;
  const int64_t width = out_width();
  parallel_tasks(std::ssize(blocks) * panels, [&](int64_t task) {
    const RowBlock& block = blocks[task / panels];
    const int64_t panel = task % panels;
    const int64_t group = panel / group_panels;
    const int64_t column_in_group = panel % group_panels * panel_width;
    const int64_t first_column = group * group_out_ + column_in_group;
    const int64_t columns = std::min(panel_width, group_out_ - column_in_group);

    alignas(64) float sums[kRowsPerTask * simd::kWidestPanel];
    multiply_windows(source.const_data_ptr<float>() + group * group_elements + block.input_row * group_in_,
                     weight_.const_data_ptr<float>() + panel * kernel_ * group_in_ * panel_width, sums, block.rows,
                     columns);

    float bias[simd::kWidestPanel] = {};
    if (bias_.defined()) std::copy_n(bias_.const_data_ptr<float>() + first_column, columns, bias);
    float* result = output.rows.mutable_data_ptr<float>() + block.output_row * width + first_column;
    for (int64_t row = 0; row < block.rows; ++row) {
      const float* sum = sums + row * panel_width;
      std::transform(sum, sum + columns, bias, result + row * width, std::plus<>());
    }
  });
}

}  // namespace speechtok::ops
