#pragma once

// Included once per instruction set, with that set's compiler flags. Everything in the headers built on it has
// internal linkage and uses no standard template, or the linker could hand AVX-512 code to a caller on another CPU.

#include <cstdint>

namespace speechtok::ops::simd {
namespace {

#ifdef __AVX512F__
constexpr int64_t kLanes = 16;
#else
constexpr int64_t kLanes = 8;
#endif

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));
using Integers = int32_t __attribute__((vector_size(kLanes * sizeof(float))));
using Words = uint32_t __attribute__((vector_size(kLanes * sizeof(float))));

/// Adding 1.5 * 2^23 rounds a float to an integer, and leaves that in its low bits.
constexpr float kRounder = 12582912.0F;

inline int64_t smaller(int64_t a, int64_t b) {
  return a < b ? a : b;
}

inline Vector splat(float value) {
  return value - Vector{};
}

/// Lanes past `count` are zero.
inline Vector load(const float* from, int64_t count = kLanes) {
  Vector vector{};
  __builtin_memcpy(&vector, from, count * sizeof(float));
  return vector;
}

inline void store(float* to, Vector vector, int64_t count = kLanes) {
  __builtin_memcpy(to, &vector, count * sizeof(float));
}

/// Calls `visit(column, lanes)` for each vector of a row. Only the last may be partial.
template <typename Visit>
__attribute__((always_inline)) inline void for_each_vector(int64_t width, const Visit& visit) {
  int64_t column = 0;
  for (; column + kLanes <= width; column += kLanes) visit(column, kLanes);
  if (column < width) visit(column, width - column);
}

/// Calls `write(index, compute(index))` for each index below `count`. A function such as GELU is one long chain of
/// steps that each wait for the last, so several are computed before any is written, and the compiler interleaves them.
template <typename Compute, typename Write>
__attribute__((always_inline)) inline void interleaved(int64_t count, const Compute& compute, const Write& write) {
  constexpr int64_t kTogether = 4;
  int64_t first = 0;
  for (; first + kTogether <= count; first += kTogether) {
    Vector values[kTogether];
#pragma GCC unroll 4
    for (int64_t index = 0; index < kTogether; ++index) values[index] = compute(first + index);
#pragma GCC unroll 4
    for (int64_t index = 0; index < kTogether; ++index) write(first + index, values[index]);
  }
  for (; first < count; ++first) write(first, compute(first));
}

/// Fills a row with `compute(column, lanes)`, for each of its vectors.
template <typename Compute>
__attribute__((always_inline)) inline void fill_row(float* row, int64_t width, const Compute& compute) {
  const int64_t whole = width / kLanes;
  interleaved(
      whole, [&](int64_t index) { return compute(index * kLanes, kLanes); },
      [&](int64_t index, Vector value) { store(row + index * kLanes, value); });
  if (const int64_t column = whole * kLanes; column < width)
    store(row + column, compute(column, width - column), width - column);
}

inline Vector larger(Vector a, Vector b) {
  return a > b ? a : b;
}

inline Vector magnitude_of(Vector x) {
  return __builtin_bit_cast(Vector, __builtin_bit_cast(Words, x) & 0x7FFFFFFFU);
}

/// Each lane changes places with the one whose index differs by the bit `Distance`.
template <int Distance>
Vector swap_lanes(Vector x) {
  Vector swapped{};
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes; ++lane) swapped[lane] = x[lane ^ Distance];
  return swapped;
}

template <int Distance = kLanes / 2, typename Combine>
float fold_lanes(Vector x, const Combine& combine) {
  if constexpr (Distance == 0) {
    return x[0];
  } else {
    return fold_lanes<Distance / 2>(combine(x, swap_lanes<Distance>(x)), combine);
  }
}

inline float sum_of_lanes(Vector x) {
  return fold_lanes(x, [](Vector a, Vector b) { return a + b; });
}

inline float largest_lane(Vector x) {
  return fold_lanes(x, [](Vector a, Vector b) { return larger(a, b); });
}

/// e^x for x <= 0, to float32 rounding. NaN stays NaN. Results stop at e^-60, which keeps slow denormals away.
inline Vector exp_of_negative(Vector x) {
  x = larger(splat(-60.0F), x);
  // x = n ln 2 + r, with a whole n and |r| < 0.35.
  const Vector shifted = x * 1.44269504F + kRounder;
  const Vector n = shifted - kRounder;
  const Vector r = (x - n * 0.693359375F) + n * 2.12194440e-4F;
  Vector series = r * (1.0F / 5040) + 1.0F / 720;
  series = series * r + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  series = series * r + 1.0F;
  series = series * r + 1.0F;
  const Integers exponent = (__builtin_bit_cast(Integers, shifted) + 127) & 0xFF;
  return series * __builtin_bit_cast(Vector, exponent << 23);
}

/// The same to about 18 bits, in two thirds of the steps.
inline Vector rough_exp_of_negative(Vector x) {
  const Vector power = larger(splat(-60.0F), x) * 1.44269504F;
  const Vector shifted = power + kRounder;
  const Vector r = power - (shifted - kRounder);
  // This is the quartic that is closest to 2^r from -1/2 to 1/2, in relative terms.
  const Vector series = (((r * 0.0095701021F + 0.055917863F) * r + 0.24024745F) * r + 0.69312181F) * r + 0.99999926F;
  return series * __builtin_bit_cast(Vector, (__builtin_bit_cast(Words, shifted) + 127) << 23);
}

/// The erf form of GELU, with erfc from formula 7.1.26 of Abramowitz and Stegun (error under 1.5e-7).
inline Vector gelu(Vector x) {
  const Vector magnitude = magnitude_of(x);
  const Vector t = 1.0F / (magnitude * (0.3275911F * 0.70710678F) + 1.0F);
  Vector series = t * 1.061405429F - 1.453152027F;
  series = series * t + 1.421413741F;
  series = series * t - 0.284496736F;
  series = series * t + 0.254829592F;
  const Vector tail = 0.5F * t * series * exp_of_negative(-0.5F * x * x);
  return larger(Vector{}, x) - magnitude * tail;
}

/// sin^2(x), to float32 rounding. Past 2^22 half turns a float no longer tells its phase, and the result is merely some
/// value from 0 to 1.
inline Vector squared_sine(Vector x) {
  // x = n pi + r, with a whole n. Pi is taken in two parts, since one float would lose the phase of a large x.
  const Vector n = (x * 0.318309886F + kRounder) - kRounder;
  const Vector r = (x - n * 3.14159274F) + n * 8.74227766e-8F;
  // The rounding of n may leave r a little past a quarter turn, where the series still holds.
  const Vector square = r * r;
  Vector series = square * (1.0F / 6227020800.0F) - 1.0F / 39916800.0F;
  series = series * square + 1.0F / 362880;
  series = series * square - 1.0F / 5040;
  series = series * square + 1.0F / 120;
  series = series * square - 1.0F / 6;
  const Vector sine = series * square * r + r;
  return sine * sine < 1.0F ? sine * sine : splat(1.0F);
}

inline Vector sigmoid(Vector x) {
  const Vector decay = exp_of_negative(-magnitude_of(x));
  return (x < 0 ? decay : splat(1.0F)) / (1.0F + decay);
}

inline Vector elu(Vector x) {
  return x > 0 ? x : exp_of_negative(-magnitude_of(x)) - 1.0F;
}

}  // namespace
}  // namespace speechtok::ops::simd
