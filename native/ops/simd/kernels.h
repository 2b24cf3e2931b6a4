#pragma once

#include <cstdint>

namespace speechtok::ops::simd {

// Note [Panels]
// The right-hand matrix of a product is cut into panels of `Kernels::panel_width` columns, each stored row after row,
// so that the inner loop reads it in order. The left-hand matrix is only ever read one number at a time, so it may have
// any strides: a convolution's windows, which overlap, are multiplied where they lie.

constexpr int64_t kWidestPanel = 64;

enum class Activation : uint8_t { kNone, kGelu, kGeluTanh, kRelu, kSwish, kElu };

/// result[rows, columns] = left[rows, depth] x panel[depth, columns]
struct Product {
  const float* left;
  int64_t row_stride;
  int64_t depth_stride;
  const float* panel;
  float* result;  // Laid out as a panel.
  int64_t rows;
  int64_t depth;
  int64_t columns;  // Rounded up to whole vectors, and down to the panel's width.
  bool accumulate;
  const float* next_panel = nullptr;  // Fetched into the cache meanwhile, as far as `depth`.
};

/// output = activation(sums + bias + residual)
struct Epilogue {
  const float* sums;  // In panels, `panel_stride` apart.
  int64_t panel_stride;
  const float* bias;
  const float* residual;  // Laid out as the output, or null.
  float* output;
  int64_t output_stride;
  int64_t rows;
  int64_t columns;
  Activation activation;
};

/// One panel of queries against all the keys of one head of one segment.
struct AttentionPanel {
  const float* queries;  // [head_width, panel], already scaled
  const float* keys;     // [length, head_width]
  const float* values;   // [length, head_width]
  float* result;         // [head_width, panel]
  int64_t length;        // The number of keys.
  int64_t head_width;
  int64_t columns;
  const float* gates = nullptr;  // [panel], or null for no bias
  const float* bias = nullptr;   // The score of (key, column) gains gates[column] * bias[column - key].
  /// [band_rows, panel], or null. The scores of a key gain the row nearest to key - band_start.
  const float* band = nullptr;
  int64_t band_start = 0;
  int64_t band_rows = 0;
};

/// Per row: optionally zero mean and unit variance, then optionally scale and shift, then the activation.
struct RowNorm {
  const float* input;
  float* output;
  int64_t rows;
  int64_t width;
  bool standardize;
  float epsilon;
  const float* scale;  // Null together with `shift`.
  const float* shift;
  Activation activation;
};

/// output[row, channel] = bias[channel] + the sum over taps of input[row + tap, channel] * filters[tap, channel]
struct ChannelFilters {
  const float* input;
  const float* filters;
  const float* bias;
  float* output;
  int64_t rows;
  int64_t width;
  int64_t taps;
};

/// Single-threaded float32 kernels for one instruction set.
struct Kernels {
  int64_t panel_width;
  void (*multiply)(const Product&);
  void (*finish)(const Epilogue&);
  void (*attend)(const AttentionPanel&);
  void (*normalize)(const RowNorm&);
  void (*filter_channels)(const ChannelFilters&);
};

extern const Kernels kAvx2;
extern const Kernels kAvx512;

}  // namespace speechtok::ops::simd
