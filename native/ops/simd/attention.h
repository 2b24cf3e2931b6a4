#pragma once

// Attention for a panel of queries, a block of keys at a time. Scores are held transposed, a key to a row and a query
// to a lane. The softmax then needs no sums across lanes, and neither keys nor values need transposing. A block of
// scores never leaves the first-level cache.

#include "ops/simd/narrow_products.h"

namespace speechtok::ops::simd {
namespace {

constexpr int64_t kKeyBlock = 96;

/// The softmax of one vector of queries, as far as the keys seen so far.
struct RunningSoftmax {
  Vector peak = splat(-__builtin_inff());
  Vector total = {};

  /// Turns `scores` [count, panel] into weights. Returns the factor that brings earlier weights to the same scale.
  template <Vector (*Exponential)(Vector)>
  __attribute__((flatten)) Vector absorb(float* scores, int64_t count) {
    const Vector earlier_peak = peak;
    Vector peaks[4] = {peak, peak, peak, peak};
    for (int64_t first = 0; first < count; first += 4) {
      for (int64_t key = 0; key < 4; ++key)
        peaks[key] = larger(load(scores + smaller(first + key, count - 1) * kPanel), peaks[key]);
    }
    const Vector top = peak = larger(larger(peaks[0], peaks[1]), larger(peaks[2], peaks[3]));
    Vector added = {};
    interleaved(
        count, [&](int64_t key) { return Exponential(load(scores + key * kPanel) - top); },
        [&](int64_t key, Vector weight) {
          store(scores + key * kPanel, weight);
          added += weight;
        });
    const Vector fade = exp_of_negative(earlier_peak - top);
    total = total * fade + added;
    return fade;
  }
};

inline void scale_column(float* panel, int64_t rows, Vector factor) {
  for (int64_t row = 0; row < rows; ++row) store(panel + row * kPanel, load(panel + row * kPanel) * factor);
}

/// The rows of a head lie too far apart for the CPU to foresee them.
inline void fetch_ahead(const AttentionHead& head, int64_t row) {
  const int64_t start = smaller(row + 8, head.length - 1) * head.row_stride;
  for (int64_t channel = 0; channel < head.width; channel += kFloatsInCacheLine) {
    __builtin_prefetch(head.keys + start + channel);
    __builtin_prefetch(head.values + start + channel);
  }
}

/// A head is packed as its keys and then its values, each [length, width].
struct Float32Heads {
  static constexpr auto exponential = exp_of_negative;

  static int64_t head_words(int64_t length, int64_t width) { return 2 * length * width; }

  static void pack(const AttentionHead& head, float* packed) {
    for (int64_t row = 0; row < head.length; ++row) {
      fetch_ahead(head, row);
      const uint64_t bytes = head.width * sizeof(float);
      __builtin_memcpy(packed + row * head.width, head.keys + row * head.row_stride, bytes);
      __builtin_memcpy(packed + (head.length + row) * head.width, head.values + row * head.row_stride, bytes);
    }
  }

  static void prepare(const AttentionPanel& /*task*/) {}

  static void score(const AttentionPanel& task, int64_t first, int64_t count, float* scores) {
    const int64_t width = task.head_width;
    multiply<Float32>({task.head + first * width, width, 1, task.queries, scores, count, width, task.columns, false});
  }

  static void add_values(const AttentionPanel& task, int64_t first, int64_t count, const float* weights) {
    const int64_t width = task.head_width;
    const float* values = task.head + (task.length + first) * width;
    multiply<Float32>({values, 1, width, weights, task.result, width, count, task.columns, first > 0});
  }
};

/// Both products in int16, as Note [Narrow products] has it. Each key and query has its own scale, and so have each
/// channel of a block of values and each query's weights for that block. On both sides of a product the scale follows
/// the last word. A head is packed as its keys, [length, words], and then its blocks of values, [words, width].
struct Int16Heads {
  static constexpr auto exponential = rough_exp_of_negative;

  static int64_t steps(int64_t depth) { return Int16::steps(depth); }
  static int64_t key_words(int64_t width) { return steps(width) + 1; }
  static int64_t block_words(int64_t width) { return (steps(kKeyBlock) + 1) * width; }

  static int64_t head_words(int64_t length, int64_t width) {
    return length * key_words(width) + round_up(length, kKeyBlock) / kKeyBlock * block_words(width);
  }

  /// Does to `lanes` columns of `depth` rows what narrow_to_int16 does to a row. It may work in place.
  __attribute__((always_inline)) static void narrow_columns(const float* from, int64_t from_stride, int64_t depth,
                                                            int64_t lanes, float* to, int64_t to_stride) {
    const auto row = [&](int64_t index) { return index < depth ? load(from + index * from_stride, lanes) : Vector{}; };
    Vector squares[4] = {splat(kLeastSquare), splat(kLeastSquare), splat(kLeastSquare), splat(kLeastSquare)};
    for (int64_t first = 0; first < depth; first += 4) {
      for (int64_t index = 0; index < 4; ++index) squares[index] += row(first + index) * row(first + index);
    }
    Vector scale = (squares[0] + squares[1]) + (squares[2] + squares[3]);
    for (int lane = 0; lane < kLanes; ++lane) scale[lane] = __builtin_sqrtf(scale[lane]) * (1 / kInt16Length);
    const Vector factor = 1 / scale;
    for (int64_t first = 0; first < depth; first += 2 * kLanes) {
      for (int64_t index = 0; index < kLanes; ++index) {
        const Words pairs = int16_pairs(row(first + index) * factor, row(first + kLanes + index) * factor);
        store(to + (first / 2 + index) * to_stride, __builtin_bit_cast(Vector, pairs), lanes);
      }
    }
    store(to + steps(depth) * to_stride, scale, lanes);
  }

  __attribute__((flatten)) static void pack(const AttentionHead& given, float* packed) {
    const AttentionHead head = given;
    float* values = packed + head.length * key_words(head.width);
    for (int64_t first = 0; first < head.length; first += kKeyBlock, values += block_words(head.width)) {
      const int64_t count = smaller(kKeyBlock, head.length - first);
      for (int64_t row = first; row < first + count; ++row, packed += key_words(head.width)) {
        fetch_ahead(head, row);
        packed[steps(head.width)] = narrow_to_int16(head.keys + row * head.row_stride, head.width, packed);
      }
      for_each_vector(head.width, [&](int64_t column, int64_t lanes) {
        narrow_columns(head.values + first * head.row_stride + column, head.row_stride, count, lanes, values + column,
                       head.width);
      });
    }
  }

  static void narrow_panel(float* panel, int64_t depth, int64_t columns) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      // A constant depth spares a whole block the checks for its end.
      if (depth == kKeyBlock) {
        narrow_columns(panel + column, kPanel, kKeyBlock, kLanes, panel + column, kPanel);
      } else {
        narrow_columns(panel + column, kPanel, depth, kLanes, panel + column, kPanel);
      }
    }
  }

  static void prepare(const AttentionPanel& task) { narrow_panel(task.queries, task.head_width, task.columns); }

  static void score(const AttentionPanel& task, int64_t first, int64_t count, float* scores) {
    const int64_t words = key_words(task.head_width);
    multiply<Int16Heads>(
        {task.head + first * words, words, 1, task.queries, scores, count, words - 1, task.columns, false});
  }

  static void add_values(const AttentionPanel& task, int64_t first, int64_t count, float* weights) {
    const int64_t width = task.head_width;
    const float* values = task.head + task.length * key_words(width) + first / kKeyBlock * block_words(width);
    narrow_panel(weights, count, task.columns);
    multiply<Int16Heads>({values, 1, width, weights, task.result, width, steps(count), task.columns, first > 0});
  }

  /// The product's depth counts words here.
  template <int Rows, int Vectors>
  __attribute__((flatten)) static void multiply_tile(const Product& product, int64_t first_row) {
    const int64_t row_stride = product.row_stride;
    const int64_t depth_stride = product.depth_stride;
    const float* left = product.left + first_row * row_stride;
    const float* panel = product.panel;
    Words sums[Rows][Vectors] = {};
#pragma GCC unroll 4
    for (int64_t step = product.depth; step > 0; --step, left += depth_stride, panel += kPanel) {
      Words right[Vectors];
#pragma GCC unroll 4
      for (int vector = 0; vector < Vectors; ++vector) right[vector] = load_words(panel + vector * kLanes);
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const Words factor = splat_word(left + row * row_stride);
        add_to_row<add_int16_products>(sums[row], factor, right);
      }
    }
    write_scaled<Int16>(sums, left, row_stride, panel, product, first_row);
  }
};

inline void add_position_scores(const AttentionPanel& task, int64_t first, int64_t count, int64_t column,
                                float* scores) {
  if (task.gates != nullptr) {
    const Vector gate = load(task.gates + column);
    for (int64_t key = 0; key < count; ++key) {
      float* score = scores + key * kPanel + column;
      store(score, load(score) + gate * load(task.bias + column - first - key));
    }
  }
  if (task.band == nullptr) return;
  for (int64_t key = 0; key < count; ++key) {
    const int64_t row = first + key < task.band_start ? 0 : smaller(first + key - task.band_start, task.band_rows - 1);
    float* score = scores + key * kPanel + column;
    store(score, load(score) + load(task.band + row * kPanel + column));
  }
}

template <typename Heads>
void attend(const AttentionPanel& task) {
  alignas(64) float scores[kKeyBlock * kPanel];
  RunningSoftmax softmax[kTileVectors];
  Heads::prepare(task);
  for (int64_t first = 0; first < task.length; first += kKeyBlock) {
    const int64_t count = smaller(kKeyBlock, task.length - first);
    Heads::score(task, first, count, scores);
    for (int64_t column = 0; column < task.columns; column += kLanes) {
      add_position_scores(task, first, count, column, scores);
      const Vector fade = softmax[column / kLanes].template absorb<Heads::exponential>(scores + column, count);
      if (first > 0) scale_column(task.result + column, task.head_width, fade);
    }
    Heads::add_values(task, first, count, scores);
  }
  for (int64_t column = 0; column < task.columns; column += kLanes) {
    scale_column(task.result + column, task.head_width, 1.0F / softmax[column / kLanes].total);
  }
}

template <typename Heads>
constexpr Attention kAttention{Heads::head_words, Heads::pack, attend<Heads>};

}  // namespace
}  // namespace speechtok::ops::simd
