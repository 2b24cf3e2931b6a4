#pragma once

#include <cstdint>

namespace speechtok::ops::simd {

// Note [Panels]
// The right-hand matrix of a product is cut into panels of `Kernels::panel_width` columns, each stored row after row,
// so that the inner loop reads it in order. The left-hand matrix is only ever read one number at a time, so it may have
// any strides: a convolution's windows, which overlap, are multiplied where they lie.

// Note [Narrow products]
// Below float32, both sides are narrowed a pass (a few hundred values of depth) at a time into 32-bit words of two or
// four values, which lie in arrays of float. Each row has its own scale for each pass, so nothing depends on other
// rows. Sums leave a pass as float32.
// - int16 scales a row to a length of 32,700. By Cauchy and Schwarz no sum can then overflow, and an outlier costs no
//   more than its share of the length. That leaves about 12 bits.
// - int8 first turns both sides by the same Hadamard matrix. That keeps the product, and spreads each outlier over the
//   whole pass. Without VNNI, bytes are summed in 16 bits for a few steps, and the scale also bounds the length of each
//   such group, so that this can't overflow either.

constexpr int64_t kWidestPanel = 64;
constexpr int64_t kFloatsInCacheLine = 16;
/// The most words that a narrowed row takes for a pass.
constexpr int64_t kLongestRow = 272;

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

/// One pass of some rows, on their way into a product.
struct Pass {
  const float* input;
  int64_t input_stride;
  int64_t rows;
  int64_t depth;
  /// For int8 alone, each [depth]: a row enters as (row - centre) * balance.
  const float* centre = nullptr;
  const float* balance = nullptr;
  /// For float32 alone: rows that lie as the input's do, and are subtracted from them.
  const float* subtracted = nullptr;
};

/// Products in one format. See Note [Narrow products].
struct Multiplier {
  int64_t deepest_pass;
  /// Between the rows that `narrow` writes. In float32 `multiply` takes any strides; otherwise only this one.
  int64_t row_words;
  /// How many rows a panel has for a pass of this depth.
  int64_t (*panel_rows)(int64_t depth);
  /// Each row of the pass becomes a column of the panel.
  void (*pack)(const Pass&, float* panel);
  void (*narrow)(const Pass&, float* rows);
  void (*multiply)(const Product&);
};

/// output = activation(sums + bias + residual)
struct Epilogue {
  const float* sums;  // In panels, `panel_stride` apart.
  int64_t panel_stride;
  const float* bias;
  int64_t rows;
  int64_t columns;
  float* output = nullptr;
  int64_t output_stride = 0;
  const float* residual = nullptr;  // Laid out as the output.
  Activation activation = Activation::kNone;
};

/// The keys and values of one head of one segment, where they lie.
struct AttentionHead {
  const float* keys;
  const float* values;
  int64_t row_stride;
  int64_t length;
  int64_t width;
};

/// A panel of queries has this many rows to spare after them, since they may be narrowed in place.
constexpr int64_t kSpareQueryRows = 32;

/// One panel of queries against all the keys of one head of one segment.
struct AttentionPanel {
  float* queries;     // [head_width, panel], already scaled. They may be overwritten.
  const float* head;  // As `Attention::pack` wrote it.
  float* result;      // [head_width, panel]
  int64_t length;     // The number of keys.
  int64_t head_width;
  int64_t columns;
  const float* gates = nullptr;  // [panel], or null for no bias
  const float* bias = nullptr;   // The score of (key, column) gains gates[column] * bias[column - key].
  /// [band_rows, panel], or null. The scores of a key gain the row nearest to key - band_start.
  const float* band = nullptr;
  int64_t band_start = 0;
  int64_t band_rows = 0;
};

/// Attention in one format.
struct Attention {
  /// The words that `pack` writes for so many keys of this width.
  int64_t (*head_words)(int64_t length, int64_t width);
  void (*pack)(const AttentionHead&, float* packed);
  void (*attend)(const AttentionPanel&);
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

/// output[row, channel] = bias[channel] + the sum over taps of input[row + tap * dilation, channel] *
/// filters[tap, channel]
struct ChannelFilters {
  const float* input;
  const float* filters;
  const float* bias;
  float* output;
  int64_t rows;
  int64_t width;
  int64_t taps;
  int64_t dilation;
};

/// output = input + amplitudes[channel] * sin^2(frequencies[channel] * input)
struct SnakeRows {
  const float* input;
  float* output;
  int64_t rows;
  int64_t width;
  const float* frequencies;
  const float* amplitudes;
};

constexpr int64_t kSmoothingTaps = 12;
/// The most rows that one call of `smooth_snake` gives.
constexpr int64_t kSmoothSnakeRows = 64;

/// Some rows of one segment through a Snake that runs at twice their rate. ops/smooth_snake.h has the arithmetic.
struct SmoothSnakeRows {
  SnakeRows own;
  int64_t rows_before;  // How far the segment goes on around them.
  int64_t rows_after;
  const float* up_taps;  // Already doubled.
  const float* down_taps;
};

/// Single-threaded kernels for one instruction set.
struct Kernels {
  int64_t panel_width;
  Multiplier float32;
  Multiplier bfloat16;
  Multiplier int16;
  Multiplier int8;
  Attention float32_attention;
  Attention int16_attention;
  void (*finish)(const Epilogue&);
  void (*normalize)(const RowNorm&);
  void (*filter_channels)(const ChannelFilters&);
  void (*snake)(const SnakeRows&);
  void (*smooth_snake)(const SmoothSnakeRows&);
  /// The index of the first least of `count` values, or -1 if one of them is NaN or the least is infinite.
  int64_t (*find_least)(const float* values, int64_t count);
};

extern const Kernels kAvx2;
extern const Kernels kAvx512;
/// Quicker stand-ins for parts of kAvx512.
extern const Multiplier kVnniInt16;
extern const Multiplier kVnniInt8;
extern const Attention kVnniInt16Attention;
extern const Multiplier kNativeBfloat16;

}  // namespace speechtok::ops::simd
