#include "ops/panel_matrix.h"

#include <ATen/Parallel.h>
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <memory>

#include "ops/tuning.h"

namespace speechtok::ops {
namespace {

// A thread works on one tile of the result at a time. The tile's sums and one pass of its left-hand rows fit in a
// second-level cache of 512 KB.
constexpr int64_t kTileRows = 144;
constexpr int64_t kTileColumns = 384;
constexpr int64_t kDeepestPass = 256;
/// In place, rows are often a multiple of 4 KB apart and fight over the same cache sets. Their copies are not.
constexpr int64_t kCopyStride = kDeepestPass + 16;

struct alignas(64) Scratch {
  float left[kTileRows * kCopyStride];
  float sums[kTileRows * kTileColumns];
};

Scratch& scratch() {
  thread_local const auto own = std::make_unique<Scratch>();
  return *own;
}

}  // namespace

struct PanelMatrix::Tile {
  Stretch rows;
  int64_t group;
  int64_t first_panel;
  int64_t panels;
};

PanelMatrix::PanelMatrix(const at::Tensor& matrices, const at::Tensor& bias, const simd::Kernels& kernels)
    : kernels_(&kernels),
      columns_(matrices.size(2)),
      bias_(bias.defined() ? bias.contiguous() : matrices.new_zeros({matrices.size(0) * columns_})) {
  TORCH_CHECK(bias_.numel() == matrices.size(0) * columns_, "a bias of another width");
  const int64_t panels = divide_up(columns_, kernels.panel_width);
  const int64_t missing = panels * kernels.panel_width - columns_;
  const auto whole = missing == 0 ? matrices : at::constant_pad_nd(matrices, {0, missing});
  panels_ = whole.unflatten(2, {panels, kernels.panel_width}).transpose(1, 2).contiguous();
}

void PanelMatrix::sum(const Rows& input, const Tile& tile, float* sums) const {
  const int64_t panel_width = kernels_->panel_width;
  const int64_t total_depth = panels_.size(2);
  const int64_t panel_elements = total_depth * panel_width;
  const float* first_panel =
      panels_.const_data_ptr<float>() + (tile.group * panels_.size(1) + tile.first_panel) * panel_elements;
  const float* first_row = input.data + tile.group * input.group_stride + tile.rows.input_offset;
  float* copy = scratch().left;
  for (int64_t done = 0, depth = 0; done < total_depth; done += depth) {
    depth = std::min(kDeepestPass, input.run_length - done % input.run_length);
    const float* left = first_row + done / input.run_length * input.run_stride + done % input.run_length;
    const bool copies = input.row_stride >= kDeepestPass;
    for (int64_t row = 0; copies && row < tile.rows.rows; ++row) {
      std::copy_n(left + row * input.row_stride, depth, copy + row * kCopyStride);
    }
    for (int64_t panel = 0; panel < tile.panels; ++panel) {
      const float* right = first_panel + panel * panel_elements + done * panel_width;
      kernels_->multiply({
          .left = copies ? copy : left,
          .row_stride = copies ? kCopyStride : input.row_stride,
          .depth_stride = 1,
          .panel = right,
          .result = sums + panel * kTileRows * panel_width,
          .rows = tile.rows.rows,
          .depth = depth,
          .columns = columns_ - (tile.first_panel + panel) * panel_width,
          .accumulate = done > 0,
          .next_panel = panel + 1 < tile.panels ? right + panel_elements : first_panel + (done + depth) * panel_width,
      });
    }
  }
}

void PanelMatrix::multiply(const Rows& input, const at::Tensor& output, simd::Activation activation,
                           const float* residual) const {
  const int64_t panel_width = kernels_->panel_width;
  const int64_t groups = panels_.size(0);
  const int64_t panels = panels_.size(1);
  std::vector<Stretch> blocks;
  for (const auto& [input_offset, output_row, rows] : input.stretches) {
    for (int64_t row = 0; row < rows; row += kTileRows) {
      blocks.push_back({input_offset + row * input.row_stride, output_row + row, std::min(kTileRows, rows - row)});
    }
  }
  // Narrower tiles where wide ones would leave threads idle.
  const int64_t wanted = at::in_parallel_region() ? 1 : int64_t{4} * at::get_num_threads();
  const int64_t strips = std::clamp(divide_up(wanted, std::max<int64_t>(1, std::ssize(blocks) * groups)),
                                    divide_up(panels * panel_width, kTileColumns), panels);
  const int64_t width = output.size(1);
  float* results = output.mutable_data_ptr<float>();
  const int64_t block_count = std::ssize(blocks);
  parallel_tasks(block_count * groups * strips, [&](int64_t task) {
    const int64_t strip = task / block_count % strips;
    const int64_t first_panel = strip * panels / strips;
    const Tile tile{blocks[task % block_count], task / block_count / strips, first_panel,
                    (strip + 1) * panels / strips - first_panel};
    float* sums = scratch().sums;
    sum(input, tile, sums);
    const int64_t first_column = tile.group * columns_ + first_panel * panel_width;
    const int64_t offset = tile.rows.output_row * width + first_column;
    kernels_->finish({
        .sums = sums,
        .panel_stride = kTileRows * panel_width,
        .bias = bias_.const_data_ptr<float>() + first_column,
        .residual = residual == nullptr ? nullptr : residual + offset,
        .output = results + offset,
        .output_stride = width,
        .rows = tile.rows.rows,
        .columns = std::min(tile.panels * panel_width, columns_ - first_panel * panel_width),
        .activation = activation,
    });
  });
}

}  // namespace speechtok::ops
