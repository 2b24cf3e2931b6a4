#pragma once

// The frame of a product in any format, and the product in float32.

#include "ops/simd/kernels.h"
#include "ops/simd/vector.h"

namespace speechtok::ops::simd {
namespace {

// A tile of the result lives in registers: 24 of the 32 that AVX-512 has, or 12 of the 16 of AVX2.
constexpr int kTileRows = 6;
constexpr int kTileVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kPanel = kTileVectors * kLanes;
static_assert(kPanel <= kWidestPanel);
constexpr int64_t kShares = 8;
constexpr int64_t kFetchStep = kPanel / kShares;

/// Takes the largest tile that fits, then smaller ones for the rows that are left.
template <typename Format, int Rows, int Vectors>
void multiply_from(const Product& product, int64_t row) {
  if constexpr (Vectors > 1) {
    if (product.columns <= (Vectors - 1) * kLanes) {
      multiply_from<Format, Rows, Vectors - 1>(product, row);
      return;
    }
  }
  for (; row + Rows <= product.rows; row += Rows) Format::template multiply_tile<Rows, Vectors>(product, row);
  if constexpr (Rows > 1) {
    if (row < product.rows) multiply_from<Format, Rows - 1, Vectors>(product, row);
  }
}

template <typename Format>
void multiply(const Product& product) {
  multiply_from<Format, kTileRows, kTileVectors>(product, 0);
}

template <typename Format>
constexpr Multiplier kMultiplier{Format::kDeepestPass, Format::kRowWords, Format::panel_rows,
                                 Format::pack,         Format::narrow,    multiply<Format>};

struct Float32 {
  static constexpr int64_t kDeepestPass = 256;
  /// Rows are copied, since they often lie a multiple of 4 KB apart and would compete for the same cache sets.
  static constexpr int64_t kRowWords = kLongestRow;

  static int64_t panel_rows(int64_t depth) { return depth; }

  static void pack(const Pass& pass, float* panel) {
    for (int64_t step = 0; step < pass.depth; ++step) {
      for (int64_t column = 0; column < kPanel; ++column) {
        panel[step * kPanel + column] = column < pass.rows ? pass.input[column * pass.input_stride + step] : 0;
      }
    }
  }

  static void narrow(const Pass& pass, float* rows) {
    for (int64_t row = 0; row < pass.rows; ++row) {
      const int64_t start = row * pass.input_stride;
      float* copy = rows + row * kRowWords;
      if (pass.subtracted == nullptr) {
        __builtin_memcpy(copy, pass.input + start, pass.depth * sizeof(float));
        continue;
      }
      for_each_vector(pass.depth,
                      [copy, from = pass.input + start, less = pass.subtracted + start](int64_t at, int64_t lanes) {
                        store(copy + at, load(from + at, lanes) - load(less + at, lanes));
                      });
    }
  }

  template <int Rows, int Vectors>
  static void multiply_tile(const Product& product, int64_t first_row) {
    const int64_t row_stride = product.row_stride;
    const int64_t depth_stride = product.depth_stride;
    const float* left = product.left + first_row * row_stride;
    const float* panel = product.panel;
    Vector sums[Rows][Vectors] = {};
    // Weights come from main memory. Each tile of rows fetches a share of the next panel, a few bytes a step.
    const float* ahead = product.next_panel == nullptr
                             ? panel
                             : product.next_panel + first_row / kTileRows % kShares * product.depth * kFetchStep;
#pragma GCC unroll 4
    for (int64_t step = product.depth; step > 0; --step, left += depth_stride, panel += kPanel, ahead += kFetchStep) {
      __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
      Vector right[Vectors];
#pragma GCC unroll 4
      for (int vector = 0; vector < Vectors; ++vector) right[vector] = load(panel + vector * kLanes);
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const Vector factor = splat(left[row * row_stride]);
#pragma GCC unroll 4
        for (int vector = 0; vector < Vectors; ++vector) sums[row][vector] += factor * right[vector];
      }
    }
    float* result = product.result + first_row * kPanel;
    const bool accumulate = product.accumulate;
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
      for (int vector = 0; vector < Vectors; ++vector) {
        float* place = result + row * kPanel + vector * kLanes;
        store(place, accumulate ? load(place) + sums[row][vector] : sums[row][vector]);
      }
    }
  }
};

}  // namespace
}  // namespace speechtok::ops::simd
