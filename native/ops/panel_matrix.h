#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <vector>

#include "ops/precision_plan.h"
#include "ops/simd/kernels.h"

namespace speechtok::ops {

/// Weights laid out for our own kernels (see Note [Panels]), and the cache blocking that multiplies by them. Each
/// result is summed in the same order wherever its row lies, so it does not depend on the batch or the threads.
class PanelMatrix {
 public:
  /// A thread works on a tile of at most this many rows of the result at a time.
  static constexpr int64_t kTileRows = 144;
  /// A size for cutting `rows` into blocks of at most `most` that are about equal, since a small last block would wait
  /// for its weights as long as a full one.
  static int64_t even_rows(int64_t rows, int64_t most);

  /// A run of rows of the product.
  struct Stretch {
    int64_t input_offset;  // In elements: where its first row starts.
    int64_t output_row;
    int64_t rows;
  };

  /// A part of each left-hand row that lies together in memory. The offsets are in elements, from the row's start.
  struct Run {
    int64_t offset;
    int64_t length;
    /// In float32 only: where another run lies that is first subtracted from this one.
    std::optional<int64_t> subtracted{};
  };

  /// Where the left-hand rows lie. They may overlap.
  struct Rows {
    const float* data;
    int64_t group_stride;
    int64_t row_stride;
    std::vector<Stretch> stretches;
    /// How many rows of the output lie from one result to the next.
    int64_t output_step = 1;
  };

  /// matrices: [groups, columns, depth]. bias: [groups * columns], or undefined. `format` is one of the kernels' own.
  PanelMatrix(const at::Tensor& matrices, const at::Tensor& bias, const std::vector<Run>& runs,
              const simd::Kernels& kernels, const simd::Multiplier& format, const Channels& channels = {});

  /// output: [rows, groups * columns], contiguous. It gets activation(product + bias + residual).
  void multiply(const Rows& input, const at::Tensor& output, simd::Activation activation,
                const float* residual = nullptr) const;

  /// Whether `multiply_through` can hand so many rows of this matrix's results to `next`.
  bool can_feed(const PanelMatrix& next, int64_t rows) const;
  /// Two layers in a row: output = activation(product + bias) x next + its bias + residual. Each tile of the first is
  /// narrowed for the second while it is in the cache, and never stored in float32. No bit of the result changes by it.
  void multiply_through(const PanelMatrix& next, const Rows& input, const at::Tensor& output,
                        simd::Activation activation, const float* residual) const;

 private:
  /// A part of the depth that is multiplied at once. It lies within one run.
  struct Pass {
    int64_t first;
    Run run;
    int64_t panel_offset;
  };
  struct Tile;

  void balance(const at::Tensor& matrix, const Channels& channels);
  void pack(const at::Tensor& matrices, const std::vector<Run>& runs);
  simd::Pass rows_of(const Rows& input, const Stretch& block, int64_t group, const Pass& pass) const;
  at::Tensor room_for_narrowed(const std::vector<Stretch>& blocks) const;
  at::Tensor narrow_all(const Rows& input, const std::vector<Stretch>& blocks) const;
  int64_t strips_for(int64_t blocks) const;
  void sum(const Rows& input, const Tile& tile, float* sums) const;
  /// Sums each tile on some thread, and gives `finish` the tile and all of its epilogue but the output.
  void sum_tiles(const Rows& input, const std::vector<Stretch>& blocks, int64_t strips, const at::Tensor& narrowed,
                 const std::function<void(const Tile&, simd::Epilogue)>& finish) const;
  void write_tiles(const Rows& input, const std::vector<Stretch>& blocks, const at::Tensor& narrowed,
                   const at::Tensor& output, simd::Activation activation, const float* residual) const;

  const simd::Kernels* kernels_;
  const simd::Multiplier* format_;
  int64_t columns_;
  std::vector<Pass> passes_;
  at::Tensor panels_;  // [groups, panels, words of all the passes]
  at::Tensor bias_;
  at::Tensor centre_;  // These two are for int8 alone.
  at::Tensor balance_;
};

}  // namespace speechtok::ops
