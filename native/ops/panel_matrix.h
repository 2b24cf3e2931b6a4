#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "ops/simd/kernels.h"

namespace speechtok::ops {

/// Weights laid out for our own kernels (see Note [Panels]), and the cache blocking that multiplies by them. Each
/// result is summed in the same order wherever its row lies, so it does not depend on the batch or the threads.
class PanelMatrix {
 public:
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
    int64_t run_length;
    int64_t run_stride;
    std::vector<Stretch> stretches;
  };

  /// matrices: [groups, depth, columns]. bias: [groups * columns], or undefined.
  PanelMatrix(const at::Tensor& matrices, const at::Tensor& bias, const simd::Kernels& kernels);

  /// output: [rows, groups * columns], contiguous. It gets activation(product + bias + residual).
  void multiply(const Rows& input, const at::Tensor& output, simd::Activation activation,
                const float* residual = nullptr) const;

 private:
  struct Tile;

  void sum(const Rows& input, const Tile& tile, float* sums) const;

  const simd::Kernels* kernels_;
  int64_t columns_;
  at::Tensor panels_;  // [groups, panels, depth, panel width]
  at::Tensor bias_;
};

}  // namespace speechtok::ops
