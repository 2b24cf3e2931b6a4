#pragma once

// Included once per instruction set, with that set's compiler flags. Everything here and in kernel_bodies.h has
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

inline Vector larger(Vector a, Vector b) {
  return a > b ? a : b;
}

inline float sum_of_lanes(Vector vector) {
  float sum = 0;
  for (int64_t lane = 0; lane < kLanes; ++lane) sum += vector[lane];
  return sum;
}

/// e^x for x <= 0, to float32 rounding. NaN stays NaN. Results stop at e^-60, which keeps slow denormals away.
inline Vector exp_of_negative(Vector x) {
  x = larger(splat(-60.0F), x);
  // Adding 1.5 * 2^23 rounds to an integer n and leaves it in the low bits. Then x = n ln 2 + r, with |r| < 0.35.
  constexpr float kRounder = 12582912.0F;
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

/// The erf form of GELU, with erfc from formula 7.1.26 of Abramowitz and Stegun (error under 1.5e-7).
inline Vector gelu(Vector x) {
  const Vector magnitude = larger(-x, x);
  const Vector t = 1.0F / (magnitude * (0.3275911F * 0.70710678F) + 1.0F);
  Vector series = t * 1.061405429F - 1.453152027F;
  series = series * t + 1.421413741F;
  series = series * t - 0.284496736F;
  series = series * t + 0.254829592F;
  const Vector tail = 0.5F * t * series * exp_of_negative(-0.5F * x * x);
  return larger(Vector{}, x) - magnitude * tail;
}

inline Vector sigmoid(Vector x) {
  const Vector decay = exp_of_negative(-larger(-x, x));
  return (x < 0 ? decay : splat(1.0F)) / (1.0F + decay);
}

inline Vector elu(Vector x) {
  return x > 0 ? x : exp_of_negative(-larger(-x, x)) - 1.0F;
}

}  // namespace
}  // namespace speechtok::ops::simd
