#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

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

  /// Where the left-hand rows lie. A row is made of runs of memory, and rows may overlap.
  struct Rows {
    const float* data;
    int64_t group_stride;
    int64_t row_stride;
    int64_t run_stride;
    std::vector<Stretch> stretches;
  };

  /// What is known of the input's channels beforehand. Each is [depth], or undefined.
  struct Channels {
    at::Tensor centre;
    at::Tensor spread;
  };

  /// matrices: [groups, columns, depth]. bias: [groups * columns], or undefined. `format` is one of the kernels' own.
  PanelMatrix(const at::Tensor& matrices, const at::Tensor& bias, int64_t run_length, const simd::Kernels& kernels,
              const simd::Multiplier& format, const Channels& channels = {});

  /// output: [rows, groups * columns], contiguous. It gets activation(product + bias + residual).
  void multiply(const Rows& input, const at::Tensor& output, simd::Activation activation,
                const float* residual = nullptr) const;

 private:
  /// A part of the depth that is multiplied at once. It lies within one run.
  struct Pass {
    int64_t first;
    int64_t depth;
    int64_t panel_offset;
  };
  struct Tile;

  void balance(const at::Tensor& matrix, const Channels& channels);
  void pack(const at::Tensor& matrices);
  simd::Pass rows_of(const Rows& input, const Stretch& block, int64_t group, const Pass& pass) const;
  at::Tensor narrow_all(const Rows& input, const std::vector<Stretch>& blocks) const;
  void sum(const Rows& input, const Tile& tile, float* sums) const;

  const simd::Kernels* kernels_;
  const simd::Multiplier* format_;
  int64_t columns_;
  int64_t run_length_;
  std::vector<Pass> passes_;
  at::Tensor panels_;  // [groups, panels, words of all the passes]
  at::Tensor bias_;
  at::Tensor centre_;  // These two are for int8 alone.
  at::Tensor balance_;
};

}  // namespace speechtok::ops
