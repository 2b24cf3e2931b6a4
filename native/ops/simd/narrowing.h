#pragma once

// One row of float32 to words, for each format of Note [Narrow products]. Each returns the row's scale, which is not
// finite if the row is not. A word takes the same lane of neighbouring vectors: any order will do that both sides
// share.

#include "ops/simd/dot_instructions.h"
#include "ops/simd/kernels.h"

namespace speechtok::ops::simd {
namespace {

/// Keeps a row of zeros from a division by zero.
constexpr float kLeastSquare = 1e-30F;
/// int16 scales each row to this length.
constexpr float kInt16Length = 32700;
/// int8 turns this many values at once, or twice as many.
constexpr int64_t kTurn = 256;

enum class Side : uint8_t { kInput, kWeights };

inline int64_t round_up(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Zeros from `depth` on.
inline Vector load_padded(const float* row, int64_t first, int64_t depth) {
  if (__builtin_expect(static_cast<int64_t>(first + kLanes <= depth), 1) != 0) return load(row + first);
  return first < depth ? load(row + first, depth - first) : Vector{};
}

inline void store_words(float* to, Words words) {
  __builtin_memcpy(to, &words, sizeof(words));
}

/// In two's complement, as far as bit 21.
inline Words rounded(Vector x) {
  return __builtin_bit_cast(Words, x + kRounder);
}

inline float narrow_to_bfloat16(const float* row, int64_t depth, float* words) {
  const auto upper_half = [](Vector x) {
    const auto bits = __builtin_bit_cast(Words, x);
    const Words nearest_even = bits + 0x7FFFU + ((bits >> 16) & 1U);
    return (bits & 0x7FFFFFFFU) > 0x7F800000U ? Words{} + 0x7FC00000U : nearest_even & 0xFFFF0000U;
  };
  for (int64_t first = 0; first < depth; first += 2 * kLanes) {
    store_words(words + first / 2,
                upper_half(load_padded(row, first, depth)) >> 16 | upper_half(load_padded(row, first + kLanes, depth)));
  }
  return 1;
}

inline Words int16_pairs(Vector low, Vector high) {
  return (rounded(low) & 0xFFFFU) | rounded(high) << 16;
}

inline float narrow_to_int16(const float* row, int64_t depth, float* words) {
  Vector squares[2] = {};
  for (int64_t first = 0; first < depth; first += 2 * kLanes) {
    for (int64_t half = 0; half < 2; ++half) {
      const Vector values = load_padded(row, first + half * kLanes, depth);
      squares[half] += values * values;
    }
  }
  const float scale = __builtin_sqrtf(sum_of_lanes(squares[0] + squares[1]) + kLeastSquare) * (1 / kInt16Length);
  const float factor = 1 / scale;
  for (int64_t first = 0; first < depth; first += 2 * kLanes) {
    store_words(words + first / 2,
                int16_pairs(load_padded(row, first, depth) * factor, load_padded(row, first + kLanes, depth) * factor));
  }
  return scale;
}

/// The Hadamard transform of a vector's lanes.
template <int Distance = 1>
Vector mix_lanes(Vector x) {
  if constexpr (Distance == kLanes) {
    return x;
  } else {
    Vector signs{};
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) signs[lane] = (lane & Distance) == 0 ? 1.0F : -1.0F;
    return mix_lanes<2 * Distance>(x * signs + swap_lanes<Distance>(x));
  }
}

/// The Hadamard transform across `Count` vectors, which `fetch` gives. They are stored `Stride` apart.
template <int Count, int Stride, typename Fetch>
void mix_vectors(const Fetch& fetch, Vector* mixed) {
  Vector held[Count];
#pragma GCC unroll 8
  for (int index = 0; index < Count; ++index) held[index] = fetch(index);
#pragma GCC unroll 3
  for (int distance = 1; distance < Count; distance *= 2) {
#pragma GCC unroll 8
    for (int index = 0; index < Count; ++index) {
      if ((index & distance) != 0) continue;
      const Vector difference = held[index] - held[index + distance];
      held[index] += held[index + distance];
      held[index + distance] = difference;
    }
  }
#pragma GCC unroll 8
  for (int64_t index = 0; index < Count; ++index) mixed[index * Stride] = held[index];
}

/// The least divisor that brings the values within a byte, and within what add_int8_products can sum.
template <Side Of, int64_t Count>
float int8_scale(const Vector (&values)[Count]) {
  // Rounding lengthens a group by 2 at most, and 170 * 192 is under 2^15.
  constexpr float kLength = Of == Side::kWeights ? 168 : 190;
  constexpr int64_t kVectorsInTurn = kTurn / kLanes;
  Vector peaks[2] = {};
  Vector longest = {};
  for (int64_t turn = 0; turn < Count; turn += kVectorsInTurn) {
    Vector squares[2] = {};
    for (int64_t word = turn; word < turn + kVectorsInTurn; word += 4) {
      for (int64_t half = 0; half < 2; ++half) {
        const Vector first = values[word + 2 * half];
        const Vector second = values[word + 2 * half + 1];
        Vector peak = larger(magnitude_of(first), magnitude_of(second));
        // Two weights meet two inputs of up to 255.
        if (!kHasVnni && Of == Side::kWeights) peak = larger(peak, magnitude_of(first + second));
        peaks[half] = larger(peak, peaks[half]);
        if (!kHasVnni) squares[half] += first * first + second * second;
      }
    }
    longest = larger(larger(squares[0], squares[1]), longest);
  }
  const float by_peak = largest_lane(larger(peaks[0], peaks[1])) * (1 / 127.0F);
  const float by_length = __builtin_sqrtf(largest_lane(longest) + kLeastSquare) * (1 / kLength);
  // The first value is the sum of the whole row, so it is not finite if any is not.
  return (by_peak > by_length ? by_peak : by_length) + values[0][0] * 0;
}

template <Side Of, int64_t Depth>
float turn_to_int8(const float* row, const Pass& pass, float* words) {
  constexpr int64_t kCount = Depth / kLanes;
  const int64_t depth = pass.depth;
  Vector values[kCount];
  for (int64_t first = 0; first < kCount; first += 8) {
    const auto balanced = [&](int index) {
      const int64_t start = (first + index) * kLanes;
      Vector x = load_padded(row, start, depth);
      if (Of == Side::kInput) x -= load_padded(pass.centre, start, depth);
      return mix_lanes(x * load_padded(pass.balance, start, depth));
    };
    mix_vectors<8, 1>(balanced, values + first);
  }
  for (int64_t first = 0; first < 8; ++first) {
    mix_vectors<kCount / 8, 8>([&](int64_t index) { return values[first + 8 * index]; }, values + first);
  }
  const float scale = int8_scale<Of>(values);
  const float factor = 1 / scale;
  for (int64_t first = 0; first < kCount; first += 4) {
    const auto byte = [&](int64_t index) { return (rounded(values[first + index] * factor) & 0xFFU) << (8 * index); };
    const Words bytes = byte(0) | byte(1) | byte(2) | byte(3);
    store_words(words + first / 4 * kLanes, Of == Side::kInput ? bytes ^ 0x80808080U : bytes);
  }
  // The two transforms multiply the product by their size.
  return Of == Side::kWeights ? scale / Depth : scale;
}

/// The input's bytes are unsigned, 128 above their values.
template <Side Of>
__attribute__((flatten)) float narrow_to_int8(const float* row, const Pass& pass, float* words) {
  return pass.depth <= kTurn ? turn_to_int8<Of, kTurn>(row, pass, words)
                             : turn_to_int8<Of, 2 * kTurn>(row, pass, words);
}

}  // namespace
}  // namespace speechtok::ops::simd
