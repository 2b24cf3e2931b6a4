#include "ops/panel_matrix.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <memory>
#include <random>
#include <span>

#include "ops/parallel.h"
#include "ops/tuning.h"

namespace speechtok::ops {
namespace {

// A tile's sums and one pass of its left-hand rows fit in a second-level cache of 512 KB.
constexpr int64_t kTileColumns = 384;
/// Narrow rows take less room, and cost more to make.
constexpr int64_t kNarrowTileColumns = 512;
constexpr int64_t kRowsInRegisters = 6;

struct alignas(64) Scratch {
  float left[PanelMatrix::kTileRows * simd::kLongestRow];
  float sums[PanelMatrix::kTileRows * kNarrowTileColumns];
};

Scratch& scratch() {
  thread_local const auto own = std::make_unique<Scratch>();
  return *own;
}

const float* floats_from(const at::Tensor& tensor, int64_t first) {
  return tensor.defined() ? tensor.const_data_ptr<float>() + first : nullptr;
}

std::vector<PanelMatrix::Stretch> cut_into_blocks(const PanelMatrix::Rows& input) {
  std::vector<PanelMatrix::Stretch> blocks;
  for (const auto& [input_offset, output_row, rows] : input.stretches) {
    const int64_t size = PanelMatrix::even_rows(rows, PanelMatrix::kTileRows);
    for (int64_t row = 0; row < rows; row += size) {
      blocks.push_back(
          {input_offset + row * input.row_stride, output_row + row * input.output_step, std::min(size, rows - row)});
    }
  }
  return blocks;
}

}  // namespace

int64_t PanelMatrix::even_rows(int64_t rows, int64_t most) {
  return rows == 0 ? most : divide_up(rows, divide_up(rows, most) * kRowsInRegisters) * kRowsInRegisters;
}

struct PanelMatrix::Tile {
  int64_t block;
  Stretch rows;
  const float* narrowed;  // [passes, kTileRows, row words], or null if that is still to do.
  int64_t group;
  int64_t first_panel;
  int64_t panels;
};

PanelMatrix::PanelMatrix(const at::Tensor& matrices, const at::Tensor& bias, const std::vector<Run>& runs,
                         const simd::Kernels& kernels, const simd::Multiplier& format, const Channels& channels)
    : kernels_(&kernels),
      format_(&format),
      columns_(matrices.size(1)),
      bias_(bias.defined() ? bias.contiguous() : matrices.new_zeros({matrices.size(0) * columns_})) {
  TORCH_CHECK(bias_.numel() == matrices.size(0) * columns_, "a bias of another width");
  TORCH_CHECK(matrices.numel() > 0 && matrices.scalar_type() == c10::kFloat, "an empty matrix");
  if (format_ == &kernels.int8) balance(matrices.flatten(0, 1), channels);
  pack(matrices.contiguous(), runs);
}

// After the Hadamard transform, rounding costs in proportion to the product of the two sides' lengths. That is least
// when each channel is as large on one side as on the other, and when the input's known centre goes through the bias.
void PanelMatrix::balance(const at::Tensor& matrix, const Channels& channels) {
  const int64_t depth = matrix.size(1);
  TORCH_CHECK(!channels.spread.defined() || (channels.spread.numel() == depth && channels.centre.numel() == depth),
              "a norm or a calibration of another width");
  const auto above_zero = [](const at::Tensor& sizes) { return sizes.add(sizes.mean().mul(1e-2)).add(1e-12); };
  balance_ = above_zero(matrix.square().sum(0).sqrt());
  if (channels.spread.defined()) balance_.div_(above_zero(channels.spread.abs()));
  balance_.sqrt_();
  // Without random signs, the transform would turn an offset that all channels share into one outlier.
  std::mt19937 bits;  // NOLINT(bugprone-random-generator-seed): every load must give the same tokens.
  for (float& factor : std::span(balance_.mutable_data_ptr<float>(), depth)) factor *= bits() % 2 == 0 ? 1 : -1;
  centre_ = channels.centre.defined() ? channels.centre.contiguous() : matrix.new_zeros({depth});
  if (channels.centre.defined()) bias_ = bias_.addmv(matrix, centre_);
}

void PanelMatrix::pack(const at::Tensor& matrices, const std::vector<Run>& runs) {
  const int64_t width = kernels_->panel_width;
  const int64_t total_depth = matrices.size(2);
  int64_t words = 0;
  int64_t run_first = 0;
  for (const Run& run : runs) {
    for (int64_t done = 0; done < run.length; done += format_->deepest_pass) {
      Run part{run.offset + done, std::min(format_->deepest_pass, run.length - done), run.subtracted};
      if (part.subtracted) *part.subtracted += done;
      passes_.push_back({run_first + done, part, words});
      words += format_->panel_rows(part.length) * width;
    }
    run_first += run.length;
  }
  const int64_t panels = divide_up(columns_, width);
  panels_ = matrices.new_empty({matrices.size(0), panels, words});
  const auto inverse = balance_.defined() ? balance_.reciprocal() : balance_;
  parallel_tasks(matrices.size(0) * panels, [&](int64_t panel) {
    const int64_t column = panel % panels * width;
    const float* rows = floats_from(matrices, (panel / panels * columns_ + column) * total_depth);
    for (const auto& [first, run, panel_offset] : passes_) {
      format_->pack({rows + first, total_depth, std::min(width, columns_ - column), run.length, nullptr,
                     floats_from(inverse, first)},
                    panels_.mutable_data_ptr<float>() + panel * words + panel_offset);
    }
  });
}

simd::Pass PanelMatrix::rows_of(const Rows& input, const Stretch& block, int64_t group, const Pass& pass) const {
  const float* row = input.data + group * input.group_stride + block.input_offset;
  return {
      .input = row + pass.run.offset,
      .input_stride = input.row_stride,
      .rows = block.rows,
      .depth = pass.run.length,
      .centre = floats_from(centre_, pass.first),
      .balance = floats_from(balance_, pass.first),
      .subtracted = pass.run.subtracted ? row + *pass.run.subtracted : nullptr,
  };
}

/// Returns [blocks, passes, kTileRows, row words].
at::Tensor PanelMatrix::room_for_narrowed(const std::vector<Stretch>& blocks) const {
  return bias_.new_empty({std::ssize(blocks), std::ssize(passes_), kTileRows, format_->row_words});
}

at::Tensor PanelMatrix::narrow_all(const Rows& input, const std::vector<Stretch>& blocks) const {
  const int64_t passes = std::ssize(passes_);
  auto narrowed = room_for_narrowed(blocks);
  float* words = narrowed.mutable_data_ptr<float>();
  parallel_tasks(std::ssize(blocks) * passes, [&](int64_t task) {
    format_->narrow(rows_of(input, blocks[task / passes], /*group=*/0, passes_[task % passes]),
                    words + task * kTileRows * format_->row_words);
  });
  return narrowed;
}

void PanelMatrix::sum(const Rows& input, const Tile& tile, float* sums) const {
  const int64_t panel_width = kernels_->panel_width;
  const int64_t panel_words = panels_.size(2);
  const float* first_panel = floats_from(panels_, (tile.group * panels_.size(1) + tile.first_panel) * panel_words);
  for (size_t index = 0; index < passes_.size(); ++index) {
    const Pass& pass = passes_[index];
    const bool in_place =
        format_ == &kernels_->float32 && input.row_stride < format_->deepest_pass && !pass.run.subtracted;
    const float* left = scratch().left;
    if (tile.narrowed != nullptr) {
      left = tile.narrowed + index * kTileRows * format_->row_words;
    } else if (in_place) {
      left = rows_of(input, tile.rows, tile.group, pass).input;
    } else {
      format_->narrow(rows_of(input, tile.rows, tile.group, pass), scratch().left);
    }
    const float* next_pass = first_panel + passes_[(index + 1) % passes_.size()].panel_offset;
    for (int64_t panel = 0; panel < tile.panels; ++panel) {
      const float* right = first_panel + panel * panel_words + pass.panel_offset;
      format_->multiply({
          .left = left,
          .row_stride = in_place ? input.row_stride : format_->row_words,
          .depth_stride = 1,
          .panel = right,
          .result = sums + panel * kTileRows * panel_width,
          .rows = tile.rows.rows,
          .depth = pass.run.length,
          .columns = columns_ - (tile.first_panel + panel) * panel_width,
          .accumulate = index > 0,
          .next_panel = panel + 1 < tile.panels ? right + panel_words : next_pass,
      });
    }
  }
}

/// Tiles are narrower where wide ones would leave threads idle.
int64_t PanelMatrix::strips_for(int64_t blocks) const {
  const int64_t panels = panels_.size(1);
  const int64_t widest = format_ == &kernels_->float32 ? kTileColumns : kNarrowTileColumns;
  const int64_t wanted = at::in_parallel_region() ? 1 : int64_t{4} * at::get_num_threads();
  return std::clamp(divide_up(wanted, std::max<int64_t>(1, blocks * panels_.size(0))),
                    divide_up(panels * kernels_->panel_width, widest), panels);
}

void PanelMatrix::sum_tiles(const Rows& input, const std::vector<Stretch>& blocks, int64_t strips,
                            const at::Tensor& narrowed,
                            const std::function<void(const Tile&, simd::Epilogue)>& finish) const {
  const int64_t panel_width = kernels_->panel_width;
  const int64_t panels = panels_.size(1);
  const int64_t block_words = std::ssize(passes_) * kTileRows * format_->row_words;
  const int64_t block_count = std::ssize(blocks);
  parallel_tasks(block_count * panels_.size(0) * strips, [&](int64_t task) {
    const int64_t strip = task / block_count % strips;
    const int64_t first_panel = strip * panels / strips;
    const int64_t block = task % block_count;
    const Tile tile{block,
                    blocks[block],
                    floats_from(narrowed, block * block_words),
                    task / block_count / strips,
                    first_panel,
                    (strip + 1) * panels / strips - first_panel};
    sum(input, tile, scratch().sums);
    finish(tile, {
                     .sums = scratch().sums,
                     .panel_stride = kTileRows * panel_width,
                     .bias = floats_from(bias_, tile.group * columns_ + first_panel * panel_width),
                     .rows = tile.rows.rows,
                     .columns = std::min(tile.panels * panel_width, columns_ - first_panel * panel_width),
                 });
  });
}

void PanelMatrix::write_tiles(const Rows& input, const std::vector<Stretch>& blocks, const at::Tensor& narrowed,
                              const at::Tensor& output, simd::Activation activation, const float* residual) const {
  const int64_t width = output.size(1);
  float* results = output.mutable_data_ptr<float>();
  sum_tiles(input, blocks, strips_for(std::ssize(blocks)), narrowed, [&](const Tile& tile, simd::Epilogue epilogue) {
    const int64_t offset =
        tile.rows.output_row * width + tile.group * columns_ + tile.first_panel * kernels_->panel_width;
    epilogue.residual = residual == nullptr ? nullptr : residual + offset;
    epilogue.output = results + offset;
    epilogue.output_stride = input.output_step * width;
    epilogue.activation = activation;
    kernels_->finish(epilogue);
  });
}

void PanelMatrix::multiply(const Rows& input, const at::Tensor& output, simd::Activation activation,
                           const float* residual) const {
  const auto blocks = cut_into_blocks(input);
  // Where several strips would each narrow the same rows, that is done once beforehand.
  const bool shares_rows = format_ != &kernels_->float32 && panels_.size(0) == 1 && strips_for(std::ssize(blocks)) > 1;
  write_tiles(input, blocks, shares_rows ? narrow_all(input, blocks) : at::Tensor(), output, activation, residual);
}

// A strip of this matrix must be one pass of the next, and there must be enough such tiles for all the threads.
bool PanelMatrix::can_feed(const PanelMatrix& next, int64_t rows) const {
  if (strips_for(divide_up(rows, kTileRows)) > std::ssize(next.passes_)) return false;
  return format_ != &kernels_->float32 && next.format_->deepest_pass == kNarrowTileColumns &&
         std::ssize(next.passes_) * kNarrowTileColumns == columns_ &&
         columns_ == next.passes_.back().first + next.passes_.back().run.length;
}

void PanelMatrix::multiply_through(const PanelMatrix& next, const Rows& input, const at::Tensor& output,
                                   simd::Activation activation, const float* residual) const {
  const auto blocks = cut_into_blocks(input);
  const auto hidden = next.room_for_narrowed(blocks);
  const int64_t strips = std::ssize(next.passes_);
  sum_tiles(input, blocks, strips, narrow_all(input, blocks), [&](const Tile& tile, simd::Epilogue epilogue) {
    const int64_t first_column = tile.first_panel * kernels_->panel_width;
    const int64_t first_row = (tile.block * strips + first_column / kNarrowTileColumns) * kTileRows;
    float* row = scratch().left;
    epilogue.output = row;
    epilogue.rows = 1;
    epilogue.activation = activation;
    const simd::Pass pass{row,
                          0,
                          1,
                          kNarrowTileColumns,
                          floats_from(next.centre_, first_column),
                          floats_from(next.balance_, first_column)};
    float* words = hidden.mutable_data_ptr<float>() + first_row * next.format_->row_words;
    for (int64_t done = 0; done < tile.rows.rows; ++done, epilogue.sums += kernels_->panel_width) {
      kernels_->finish(epilogue);
      next.format_->narrow(pass, words + done * next.format_->row_words);
    }
  });
  next.write_tiles(input, blocks, hidden, output, simd::Activation::kNone, residual);
}

}  // namespace speechtok::ops
