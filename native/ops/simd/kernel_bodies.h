#pragma once

#include "ops/simd/attention.h"

namespace speechtok::ops::simd {
namespace {

/// Applies an activation to values that lie together. The choice is made outside the loop, which can then interleave.
__attribute__((flatten, noinline)) inline void activate(float* values, int64_t count, Activation activation) {
  const auto apply = [&](const auto& function) {
    fill_row(values, count, [&](int64_t first, int64_t lanes) { return function(load(values + first, lanes)); });
  };
  if (activation == Activation::kGelu) apply([](Vector x) { return gelu(x); });
  if (activation == Activation::kSwish) apply([](Vector x) { return x * sigmoid(x); });
  if (activation == Activation::kElu) apply([](Vector x) { return elu(x); });
  if (activation == Activation::kRelu) apply([](Vector x) { return larger(Vector{}, x); });
  // (1 + tanh u) / 2 is sigmoid(2u).
  if (activation == Activation::kGeluTanh)
    apply([](Vector x) { return x * sigmoid(1.59576912F * (x + 0.044715F * x * x * x)); });
}

__attribute__((flatten)) inline void finish(const Epilogue& given) {
  const Epilogue task = given;  // A local copy, which the stores below can't be thought to change.
  for (int64_t row = 0; row < task.rows; ++row) {
    const int64_t offset = row * task.output_stride;
    for_each_vector(task.columns, [&](int64_t column, int64_t lanes) {
      const auto place = static_cast<uint64_t>(column);  // Unsigned, it is divided by a mere shift.
      const float* sum = task.sums + place / kPanel * task.panel_stride + row * kPanel + place % kPanel;
      Vector value = load(sum) + load(task.bias + column, lanes);
      if (task.residual != nullptr) value += load(task.residual + offset + column, lanes);
      store(task.output + offset + column, value, lanes);
    });
    if (task.activation != Activation::kNone) activate(task.output + offset, task.columns, task.activation);
  }
}

struct Moments {
  float mean = 0;
  float inverse_deviation = 1;
};

inline Moments moments_of(const float* row, int64_t width, float epsilon) {
  Vector sum = {};
  for_each_vector(width, [&](int64_t column, int64_t lanes) { sum += load(row + column, lanes); });
  const float mean = sum_of_lanes(sum) / static_cast<float>(width);
  const int64_t whole = width - width % kLanes;
  Vector squares = {};
  for (int64_t column = 0; column < whole; column += kLanes) {
    const Vector deviation = load(row + column) - mean;
    squares += deviation * deviation;
  }
  float total = sum_of_lanes(squares);
  for (int64_t column = whole; column < width; ++column) total += (row[column] - mean) * (row[column] - mean);
  // An overflow must show as NaN. Dividing by infinity would turn the row into plausible zeros.
  if (__builtin_isinf(total) != 0) total = __builtin_nanf("");
  return {mean, 1.0F / __builtin_sqrtf(total / static_cast<float>(width) + epsilon)};
}

__attribute__((flatten)) inline void normalize(const RowNorm& given) {
  const RowNorm task = given;
  for (int64_t row = 0; row < task.rows; ++row) {
    const float* input = task.input + row * task.width;
    float* output = task.output + row * task.width;
    const Moments moments = task.standardize ? moments_of(input, task.width, task.epsilon) : Moments{};
    for_each_vector(task.width, [&](int64_t column, int64_t lanes) {
      Vector value = (load(input + column, lanes) - moments.mean) * moments.inverse_deviation;
      if (task.scale != nullptr) value = value * load(task.scale + column, lanes) + load(task.shift + column, lanes);
      store(output + column, value, lanes);
    });
    if (task.activation != Activation::kNone) activate(output, task.width, task.activation);
  }
}

/// Several rows at once, so that their sums do not wait on each other.
template <int Rows>
void filter_rows(const ChannelFilters& task, int64_t first) {
  for_each_vector(task.width, [&](int64_t column, int64_t lanes) {
    Vector sums[Rows];
    for (Vector& sum : sums) sum = load(task.bias + column, lanes);
    for (int64_t tap = 0; tap < task.taps; ++tap) {
      const Vector filter = load(task.filters + tap * task.width + column, lanes);
      const float* input = task.input + (first + tap * task.dilation) * task.width + column;
      for (int row = 0; row < Rows; ++row) sums[row] += filter * load(input + row * task.width, lanes);
    }
    for (int row = 0; row < Rows; ++row) store(task.output + (first + row) * task.width + column, sums[row], lanes);
  });
}

__attribute__((flatten)) inline void filter_channels(const ChannelFilters& given) {
  const ChannelFilters task = given;
  int64_t row = 0;
  for (; row + kTileRows <= task.rows; row += kTileRows) filter_rows<kTileRows>(task, row);
  for (; row < task.rows; ++row) filter_rows<1>(task, row);
}

__attribute__((flatten)) inline void snake(const SnakeRows& given) {
  const SnakeRows task = given;
  for (int64_t offset = 0; offset < task.rows * task.width; offset += task.width) {
    fill_row(task.output + offset, task.width, [&](int64_t column, int64_t lanes) {
      const Vector x = load(task.input + offset + column, lanes);
      const Vector wave = squared_sine(x * load(task.frequencies + column, lanes));
      return x + wave * load(task.amplitudes + column, lanes);
    });
  }
}

/// The signal at twice the rate never leaves the first-level cache: it is made for one vector of channels at a time.
__attribute__((flatten)) inline void smooth_snake(const SmoothSnakeRows& given) {
  constexpr int64_t kHalf = kSmoothingTaps / 2;
  constexpr int64_t kMargin = kHalf / 2;  // Each of the two filters looks this many rows to either side.
  const SnakeRows task = given.own;
  const int64_t count = task.rows;
  const int64_t first_row = -given.rows_before;
  const int64_t last_row = count + given.rows_after - 1;
  Vector up[kSmoothingTaps];
  Vector down[kSmoothingTaps];
  for (int64_t tap = 0; tap < kSmoothingTaps; ++tap) {
    up[tap] = splat(given.up_taps[tap]);
    down[tap] = splat(given.down_taps[tap]);
  }
  Vector rows[kSmoothSnakeRows + 4 * kMargin];           // From the row -2 * kMargin on.
  Vector doubled[2 * (kSmoothSnakeRows + 2 * kMargin)];  // Two for each row, from the row -kMargin on.
  const int64_t doubled_count = 2 * (count + 2 * kMargin);
  for_each_vector(task.width, [&](int64_t column, int64_t lanes) {
    for (int64_t index = 0; index < count + 4 * kMargin; ++index) {
      const int64_t row = smaller(index - 2 * kMargin, last_row);
      rows[index] = load(task.input + (row < first_row ? first_row : row) * task.width + column, lanes);
    }
    for (int64_t index = 0; index < count + 2 * kMargin; ++index) {
      Vector even = {};
      Vector odd = {};
      for (int64_t tap = 0; tap < kHalf; ++tap) {
        even += up[2 * tap + 1] * rows[index + kHalf - 1 - tap];
        odd += up[2 * tap] * rows[index + kHalf - tap];
      }
      doubled[2 * index] = even;
      doubled[2 * index + 1] = odd;
    }
    const Vector frequency = load(task.frequencies + column, lanes);
    const Vector amplitude = load(task.amplitudes + column, lanes);
    interleaved(
        doubled_count,
        [&](int64_t index) { return doubled[index] + squared_sine(doubled[index] * frequency) * amplitude; },
        [&](int64_t index, Vector value) { doubled[index] = value; });
    // Past the segment's ends, the second filter sees the value at the edge.
    const int64_t start = 2 * (kMargin + first_row);
    const int64_t end = 2 * (kMargin + last_row + 1);
    for (int64_t index = 0; index < start; ++index) doubled[index] = doubled[start];
    for (int64_t index = end; index < doubled_count; ++index) doubled[index] = doubled[end - 1];
    for (int64_t row = 0; row < count; ++row) {
      Vector sum = {};
      for (int64_t tap = 0; tap < kSmoothingTaps; ++tap) sum += down[tap] * doubled[2 * row + 1 + tap];
      store(task.output + row * task.width + column, sum, lanes);
    }
  });
}

__attribute__((flatten)) inline int64_t find_least(const float* values, int64_t count) {
  Vector least = splat(__builtin_inff());
  Integers starts = {};  // For each lane, where the vector that had its least value starts.
  Integers unordered = {};
  for_each_vector(count, [&](int64_t start, int64_t lanes) {
    Vector own = splat(__builtin_inff());
    __builtin_memcpy(&own, values + start, lanes * sizeof(float));
    unordered |= own != own;  // NOLINT(misc-redundant-expression): only NaN differs from itself.
    starts = own < least ? static_cast<int32_t>(start) - Integers{} : starts;
    least = own < least ? own : least;
  });
  const float lowest = -largest_lane(-least);
  int64_t found = count;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (unordered[lane] != 0) return -1;
    if (least[lane] == lowest) found = smaller(found, starts[lane] + lane);
  }
  return __builtin_isinf(lowest) != 0 ? -1 : found;
}

constexpr Kernels kAllKernels{
    kPanel,
    kMultiplier<Float32>,
    kMultiplier<Bfloat16>,
    kMultiplier<Int16>,
    kMultiplier<Int8>,
    kAttention<Float32Heads>,
    kAttention<Int16Heads>,
    finish,
    normalize,
    filter_channels,
    snake,
    smooth_snake,
    find_least,
};

}  // namespace
}  // namespace speechtok::ops::simd
