#include "ops/conv.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/interrupt.h"
#include "core/profile.h"
#include "ops/parallel.h"

namespace speechtok::ops {

Conv1d::Conv1d(const at::Tensor& weight, at::Tensor bias, ConvShape shape, const Target& target)
    : shape_(shape),
      kernel_(weight.size(2)),
      group_in_(weight.size(1)),
      group_out_(weight.size(0) / shape.groups),
      bias_(std::move(bias)) {
  TORCH_CHECK(shape.stride > 0 && shape.dilation > 0 && weight.numel() > 0, "empty convolution");
  const auto matrices = weight.transpose(1, 2).reshape({shape.groups, group_out_, -1});
  // Without dilation a window is one run of memory; with it, each tap is.
  const int64_t run_length = shape.dilation == 1 ? kernel_ * group_in_ : group_in_;
  Target own = target_for_layer(target, matrices, run_length);
  if (own.is_tuned_gpu() || own.splits_factors()) {
    windows_.emplace(matrices, kernel_, shape.stride, shape.dilation, own);
    if (bias_.defined()) bias_ = bias_.to(windows_->result_type());
  } else if (kernels_for(own) != nullptr) {
    // Use int16 instead of a 16-bit float type: it is at least as quick, and more accurate.
    if (own.plain_type() != c10::kFloat) own.precision = Precision::kInt16;
    const int64_t hop = shape.dilation == 1 ? shape.stride * group_in_ : 0;
    panels_.emplace(matrices, bias_, LayerMatrix::Window{run_length, shape.dilation * group_in_, hop}, own);
  } else {
    weight_ = matrices.transpose(1, 2).to(own.plain_type());
  }
}

int64_t Conv1d::output_length(int64_t length) const {
  const int64_t slack = length + shape_.pad_before + shape_.pad_after - span();
  return slack < 0 ? 0 : slack / shape_.stride + 1;
}

Packed Conv1d::run(const RowOp* before, const Packed& input, Activation activation, const at::Tensor& residual) const {
  const bool can_fuse = panels_ && shape_.groups == 1;
  if (before != nullptr && !can_fuse) return run(nullptr, input.with((*before)(input)), activation, residual);
  check_interrupt();
  const Stage stage("convolutions");
  TORCH_CHECK(input.rows.size(1) == in_width(), "expected ", in_width(), " channels, got ", input.rows.size(1));
  Packed output{{}, {0}};
  for (size_t index = 0; index < input.count(); ++index) {
    output.offsets.push_back(output.offsets.back() + output_length(input.length(index)));
  }
  if (output.offsets.back() == 0) return output.with(input.rows.new_empty({0, out_width()}));
  if (!panels_) {
    const auto rows = windows_ ? by_windows(*windows_, input, output) : plain(input, output);
    return output.with(activate(residual.defined() ? rows + residual.to(c10::kFloat) : rows, activation));
  }
  output.rows = input.rows.new_empty({output.offsets.back(), out_width()});
  TORCH_CHECK(!residual.defined() || (residual.sizes() == output.rows.sizes() && residual.is_contiguous()),
              "a residual of another shape");
  if (can_fuse && (before != nullptr || shape_.pad_before + shape_.pad_after > 0)) {
    by_blocks(*panels_, before, input.with(input.rows.contiguous()), output, activation, residual);
  } else {
    by_panels(*panels_, lay_out(input), output, activation, residual);
  }
  return output;
}

Conv1d::Signal Conv1d::lay_out(const Packed& input, int64_t spare_rows) const {
  const auto grouped = [&](const at::Tensor& rows) {
    return rows.unflatten(1, {shape_.groups, group_in_}).transpose(0, 1).contiguous();
  };
  const int64_t padding = shape_.pad_before + shape_.pad_after;
  const auto on_stride = [this](int64_t offset) { return offset % shape_.stride == 0; };
  if (padding == 0 && std::all_of(input.offsets.begin(), input.offsets.end() - 1, on_stride)) {
    return {grouped(input.rows), input.offsets};
  }
  const auto zeros = input.rows.new_zeros({padding + shape_.stride + spare_rows, in_width()});
  std::vector<at::Tensor> parts{zeros.narrow(0, 0, shape_.pad_before)};
  std::vector<int64_t> starts{0};
  for (const auto& segment : input.segments()) {
    const int64_t room = divide_up(segment.size(0) + padding, shape_.stride) * shape_.stride;
    parts.insert(parts.end(), {segment, zeros.narrow(0, 0, room - segment.size(0))});
    starts.push_back(starts.back() + room);
  }
  if (spare_rows > 0) parts.push_back(zeros.narrow(0, 0, spare_rows));
  return {grouped(at::cat(parts)), std::move(starts)};
}

// Windows times weights, not at::conv1d: cuDNN plans anew for every length, and every batch has its own. The windows
// that lie across two segments are computed too, and dropped, so that a GPU gets one launch for the batch.
at::Tensor Conv1d::plain(const Packed& input, const Packed& output) const {
  const Signal signal = lay_out(input);
  auto windows = signal.rows.to(weight_.scalar_type()).unfold(/*dimension=*/1, span(), shape_.stride);
  if (shape_.dilation > 1) windows = windows.slice(/*dim=*/3, 0, span(), shape_.dilation);
  windows = windows.transpose(2, 3);  // [groups, length, kernel, group_in]
  const int64_t tile_rows = std::max<int64_t>(1, scratch_elements(weight_.device()) / (kernel_ * in_width()));
  std::vector<at::Tensor> tiles;
  // Each slice or split adds launches to a training step, even one that takes the whole.
  for (const auto& tile : windows.size(1) > tile_rows ? windows.split(tile_rows, /*dim=*/1) : std::vector{windows}) {
    tiles.push_back(tile.flatten(2).bmm(weight_).transpose(0, 1).flatten(1));
  }
  auto rows = Packed::join(tiles).rows;
  if (rows.size(0) > output.offsets.back()) {
    // Select with one index: a slice per segment would make a gradient as large as the batch for each.
    std::vector<int64_t> kept(output.offsets.back());
    for (size_t index = 0; index < output.count(); ++index) {
      std::iota(kept.begin() + output.offsets[index], kept.begin() + output.offsets[index + 1],
                signal.starts[index] / shape_.stride);
    }
    rows = rows.index_select(0, send_integers(rows.device(), kept));
  }
  return bias_.defined() ? rows + bias_ : rows.to(c10::kFloat);
}

at::Tensor Conv1d::by_windows(const WindowProducts& products, const Packed& input, const Packed& output) const {
  const Signal signal = lay_out(input.with(input.rows.to(products.input_type())), products.spare_rows());
  const auto first_of = [&](size_t index) { return signal.starts[index] / shape_.stride; };
  size_t last = output.count() - 1;
  while (output.length(last) == 0) --last;
  auto rows = products(signal.rows, first_of(last) + output.length(last));
  if (rows.size(0) > output.offsets.back()) {
    std::vector<at::Tensor> kept(last + 1);
    for (size_t index = 0; index <= last; ++index) kept[index] = rows.narrow(0, first_of(index), output.length(index));
    rows = at::cat(kept);
  }
  return bias_.defined() ? rows.add_(bias_) : rows;
}

void Conv1d::by_panels(const LayerMatrix& weights, const Signal& signal, const Packed& output, Activation activation,
                       const at::Tensor& residual) const {
  PanelMatrix::Rows windows{
      .data = signal.rows.const_data_ptr<float>(),
      .group_stride = signal.rows.size(1) * group_in_,
      .row_stride = shape_.stride * group_in_,
      .stretches = {},
  };
  for (size_t index = 0; index < output.count(); ++index) {
    windows.stretches.push_back({signal.starts[index] * group_in_, output.offsets[index], output.length(index)});
  }
  weights.multiply(windows, output.rows, activation, residual.defined() ? residual.const_data_ptr<float>() : nullptr);
}

void Conv1d::by_blocks(const LayerMatrix& weights, const RowOp* before, const Packed& input, const Packed& output,
                       Activation activation, const at::Tensor& residual) const {
  // Each block reads all the weights, so where those are large the blocks must be too.
  const int64_t block_elements = std::max(kCachedElements, kernel_ * group_in_ * group_out_ / 2);
  const int64_t row_tiles = std::max<int64_t>(1, block_elements / (shape_.stride * group_in_ * weights.tile_rows()));
  struct Block {
    size_t segment;
    int64_t first;
    int64_t rows;
  };
  std::vector<Block> blocks;
  for (size_t index = 0; index < output.count(); ++index) {
    const int64_t length = output.length(index);
    const int64_t size = PanelMatrix::even_rows(length, row_tiles * weights.tile_rows());
    for (int64_t first = 0; first < length; first += size)
      blocks.push_back({index, first, std::min(size, length - first)});
  }
  parallel_if_enough(std::ssize(blocks), [&](int64_t index) {
    const auto [segment, first, rows] = blocks[index];
    const RowRange range{.segment = input.rows.const_data_ptr<float>() + input.offsets[segment] * group_in_,
                         .length = input.length(segment),
                         .width = group_in_,
                         .first = first * shape_.stride - shape_.pad_before,
                         .count = (rows - 1) * shape_.stride + span()};
    const auto padded = input.rows.new_empty({range.count, range.width});
    RowOp::fill_padded(before, range, padded.mutable_data_ptr<float>());
    const PanelMatrix::Rows windows{.data = padded.const_data_ptr<float>(),
                                    .group_stride = 0,
                                    .row_stride = shape_.stride * group_in_,
                                    .stretches = {{0, output.offsets[segment] + first, rows}}};
    weights.multiply(windows, output.rows, activation, residual.defined() ? residual.const_data_ptr<float>() : nullptr);
  });
}

}  // namespace speechtok::ops
