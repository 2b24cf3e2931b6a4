#pragma once

// Products below float32: see Note [Narrow products]. A step takes one word of each row. A narrowed row ends in its
// scale, and a panel starts with the scales of its columns.

#include "ops/simd/narrowing.h"
#include "ops/simd/products.h"

namespace speechtok::ops::simd {
namespace {

inline Words load_words(const float* from) {
  Words words;
  __builtin_memcpy(&words, from, sizeof(words));
  return words;
}

inline Words splat_word(const float* from) {
  uint32_t word = 0;
  __builtin_memcpy(&word, from, sizeof(word));
  return word - Words{};
}

/// Gives a tile's sums the scales of their rows, which lie `row_stride` apart, and of their columns.
template <typename Format, int Rows, int Vectors>
void write_scaled(const Words (&totals)[Rows][Vectors], const float* row_scales, int64_t row_stride,
                  const float* column_scales, const Product& product, int64_t first_row) {
  float* result = product.result + first_row * kPanel;
  const bool accumulate = product.accumulate;
#pragma GCC unroll 6
  for (int row = 0; row < Rows; ++row) {
    const float row_scale = row_scales[row * row_stride];
#pragma GCC unroll 4
    for (int vector = 0; vector < Vectors; ++vector) {
      float* place = result + row * kPanel + vector * kLanes;
      const Vector value = Format::to_float(totals[row][vector]) * load(column_scales + vector * kLanes);
      store(place, fused_multiply_add(value, splat(row_scale), accumulate ? load(place) : Vector{}));
    }
  }
}

/// The sums of one tile, and its place in the left rows and the panel.
template <typename Format, int Rows, int Vectors>
struct Tile {
  const float* left;
  const float* panel;
  const float* ahead;
  Words sums[Rows][Vectors] = {};

  Tile(const Product& product, int64_t first_row)
      : left(product.left + first_row * Format::kRowWords),
        panel(product.panel + kPanel),
        ahead(product.next_panel + first_row / kTileRows % kShares * Format::panel_rows(product.depth) * kFetchStep) {}

  /// Starts every row's sums from the panel's next row.
  void restart() {
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
      for (int vector = 0; vector < Vectors; ++vector) sums[row][vector] = load_words(panel + vector * kLanes);
    }
    panel += kPanel;
    ahead += kFetchStep;
  }

  /// Takes `Steps` words of each row, `Stride` apart from `first` on.
  template <int64_t Steps, int64_t Stride>
  void advance(int64_t first) {
    for (int64_t line = 0; line < Steps * kFetchStep; line += kFloatsInCacheLine) {
      __builtin_prefetch(ahead + line, /*rw=*/0, /*locality=*/2);
    }
    ahead += Steps * kFetchStep;
#pragma GCC unroll 8
    for (int64_t step = 0; step < Steps; ++step, panel += kPanel) {
      Words right[Vectors];
#pragma GCC unroll 4
      for (int vector = 0; vector < Vectors; ++vector) right[vector] = load_words(panel + vector * kLanes);
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const Words factor = splat_word(left + row * Format::kRowWords + first + step * Stride);
        add_to_row<Format::add_products>(sums[row], factor, right);
      }
    }
  }

  void write(const Words (&totals)[Rows][Vectors], const Product& product, int64_t first_row) const {
    write_scaled<Format>(totals, left + Format::kRowWords - 1, Format::kRowWords, product.panel, product, first_row);
  }
};

inline Vector from_integers(Words sums) {
  return __builtin_convertvector(__builtin_bit_cast(Integers, sums), Vector);
}

/// Word `step` of each of a panel's worth of narrowed rows becomes a row of the panel.
template <int64_t RowWords>
void transpose_step(const float* rows, int64_t step, float* panel_row) {
  for (int64_t column = 0; column < kPanel; ++column) {
    __builtin_memcpy(panel_row + column, rows + column * RowWords + step, sizeof(float));
  }
}

/// What the formats with two values to a word share.
template <typename Format>
struct Pairs {  // NOLINT(bugprone-crtp-constructor-accessibility): all its members are static.
  static constexpr int64_t kDeepestPass = 512;
  static constexpr int64_t kRowWords = kLongestRow;

  static int64_t steps(int64_t depth) { return round_up(depth, 2 * kLanes) / 2; }
  static int64_t panel_rows(int64_t depth) { return 1 + steps(depth); }

  __attribute__((flatten)) static void narrow(const Pass& given, float* rows) {
    const Pass pass = given;
    for (int64_t row = 0; row < pass.rows; ++row, rows += kRowWords) {
      rows[kRowWords - 1] = Format::narrow_row(pass.input + row * pass.input_stride, pass.depth, rows);
    }
  }

  static void pack(const Pass& pass, float* panel) {
    float rows[kPanel * kRowWords] = {};
    narrow(pass, rows);
    transpose_step<kRowWords>(rows, kRowWords - 1, panel);
    for (int64_t step = 0; step < steps(pass.depth); ++step) transpose_step<kRowWords>(rows, step, panel += kPanel);
  }

  template <int Rows, int Vectors>
  __attribute__((flatten)) static void multiply_tile(const Product& product, int64_t first_row) {
    Tile<Format, Rows, Vectors> tile(product, first_row);
    constexpr int64_t kUnrolled = 4;
    const int64_t count = steps(product.depth);
    for (int64_t step = 0; step < count; step += kUnrolled) tile.template advance<kUnrolled, 1>(step);
    tile.write(tile.sums, product, first_row);
  }
};

struct Bfloat16 : Pairs<Bfloat16> {
  static constexpr auto narrow_row = narrow_to_bfloat16;
  static constexpr auto add_products = add_bfloat16_products;
  static Vector to_float(Words sums) { return __builtin_bit_cast(Vector, sums); }
};

struct Int16 : Pairs<Int16> {
  static constexpr auto narrow_row = narrow_to_int16;
  static constexpr auto add_products = add_int16_products;
  static constexpr auto to_float = from_integers;
};

/// The steps come in groups, each summed on its own: with VNNI the whole pass, and otherwise the words that one lane
/// gave in one turn. In the panel a group is led by the sums' start, which takes the input's 128 away again.
struct Int8 {
  static constexpr int64_t kDeepestPass = 2 * kTurn;
  static constexpr int64_t kRowWords = kDeepestPass / 4 + kFloatsInCacheLine;
  static constexpr int64_t kTurnSteps = kTurn / 4;
  static constexpr int64_t kGroupSteps = kTurnSteps / kLanes;
  static constexpr auto add_products = add_int8_products;
  static constexpr auto to_float = from_integers;

  static int64_t steps(int64_t depth) { return round_up(depth, kTurn) / 4; }
  static int64_t groups(int64_t depth) { return kHasVnni ? 1 : steps(depth) / kGroupSteps; }
  static int64_t first_step(int64_t group) { return group / kLanes * kTurnSteps + group % kLanes; }
  static int64_t panel_rows(int64_t depth) { return 1 + groups(depth) + steps(depth); }

  template <Side Of>
  static void narrow_side(const Pass& given, float* rows) {
    const Pass pass = given;
    for (int64_t row = 0; row < pass.rows; ++row, rows += kRowWords) {
      rows[kRowWords - 1] = narrow_to_int8<Of>(pass.input + row * pass.input_stride, pass, rows);
    }
  }

  static void narrow(const Pass& pass, float* rows) { narrow_side<Side::kInput>(pass, rows); }

  static void pack(const Pass& pass, float* panel) {
    float rows[kPanel * kRowWords] = {};
    narrow_side<Side::kWeights>(pass, rows);
    transpose_step<kRowWords>(rows, kRowWords - 1, panel);
    for (int64_t group = 0; group < groups(pass.depth); ++group) {
      float* start = panel += kPanel;
      Words excess[kTileVectors] = {};
      for (int64_t step = 0; step < steps(pass.depth) / groups(pass.depth); ++step) {
        transpose_step<kRowWords>(rows, first_step(group) + step * (kHasVnni ? 1 : kLanes), panel += kPanel);
        for (int vector = 0; vector < kTileVectors; ++vector) {
          add_products(excess[vector], Words{} + 0x80808080U, load_words(panel + vector * kLanes));
        }
      }
      for (int vector = 0; vector < kTileVectors; ++vector) {
        const Words sum = excess[vector];
        store_words(start + vector * kLanes, kHasVnni ? -sum : (-sum & 0xFFFFU) | -(sum & 0xFFFF0000U));
      }
    }
  }

  template <int Rows, int Vectors>
  __attribute__((flatten)) static void multiply_tile(const Product& product, int64_t first_row) {
    Tile<Int8, Rows, Vectors> tile(product, first_row);
    if constexpr (kHasVnni) {
      constexpr int64_t kUnrolled = 4;
      tile.restart();
      const int64_t count = steps(product.depth);
      for (int64_t step = 0; step < count; step += kUnrolled) tile.template advance<kUnrolled, 1>(step);
      tile.write(tile.sums, product, first_row);
    } else {
      Words totals[Rows][Vectors] = {};
      const int64_t count = groups(product.depth);
      for (int64_t group = 0; group < count; ++group) {
        tile.restart();
        tile.template advance<kGroupSteps, kLanes>(first_step(group));
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
          for (int vector = 0; vector < Vectors; ++vector) add_halves(totals[row][vector], tile.sums[row][vector]);
        }
      }
      tile.write(totals, product, first_row);
    }
  }
};

}  // namespace
}  // namespace speechtok::ops::simd
