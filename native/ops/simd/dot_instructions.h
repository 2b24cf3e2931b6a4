#pragma once

// Each adds the products of the values in two words to a sum, lane by lane. They are in assembly because GCC, given
// intrinsics, starts all of a tile's products before any sum, and runs out of registers.

#include "ops/simd/vector.h"

namespace speechtok::ops::simd {
namespace {

#ifdef __AVX512VNNI__
constexpr bool kHasVnni = true;
#else
constexpr bool kHasVnni = false;
#endif

/// Always fused. The compiler would fuse only in some tile shapes, so a row's result would depend on its place.
inline Vector fused_multiply_add(Vector left, Vector right, Vector sum) {
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
  return sum;
}

/// int16 pairs, to an int32.
inline void add_int16_products(Words& sum, Words left, Words right) {
  if constexpr (kHasVnni) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
  } else {
    Words product;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(product) : "v"(left), "v"(right));
  }
}

/// Unsigned bytes on the left and signed ones on the right. With VNNI, all four go to an int32. Without, each pair goes
/// to an int16 half: the pair's own sum saturates, and the running one wraps.
inline void add_int8_products(Words& sum, Words left, Words right) {
  if constexpr (kHasVnni) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
  } else {
    Words product;
    asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+v"(sum), "=&v"(product) : "v"(left), "v"(right));
  }
}

/// Adds both int16 halves to an int32 that stays in memory, as the registers are taken.
inline void add_halves(Words& total, Words halves) {
  asm("vpmaddwd %2, %1, %1\n\tvpaddd %0, %1, %1\n\tvmovups %1, %0"
      : "+m"(total), "+v"(halves)
      : "v"(Words{} + 0x00010001U));
}

/// bfloat16 pairs, to the bits of a float32.
inline void add_bfloat16_products(Words& sum, Words left, Words right) {
#ifdef __AVX512BF16__
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
#else
  const auto real = [](Words bits) { return __builtin_bit_cast(Vector, bits); };
  const Vector upper = real(sum) + real(left & 0xFFFF0000U) * real(right & 0xFFFF0000U);
  sum = __builtin_bit_cast(Words, upper + real(left << 16) * real(right << 16));
#endif
}

/// One step of one row of a tile. Without VNNI, two products and then their two sums are about 4% quicker on AMD's CPUs
/// than each product with its sum.
template <void (*AddProducts)(Words&, Words, Words), int Vectors>
void add_to_row(Words (&sums)[Vectors], Words left, const Words (&right)[Vectors]) {
  constexpr bool kInPairs = !kHasVnni && Vectors == 2;
  [[maybe_unused]] Words product;
  if constexpr (kInPairs && AddProducts == add_int16_products) {
    asm("vpmaddwd %4, %3, %2\n\tvpmaddwd %5, %3, %3\n\tvpaddd %2, %0, %0\n\tvpaddd %3, %1, %1"
        : "+v"(sums[0]), "+v"(sums[1]), "=&v"(product), "+&v"(left)
        : "v"(right[0]), "v"(right[1]));
  } else if constexpr (kInPairs && AddProducts == add_int8_products) {
    asm("vpmaddubsw %4, %3, %2\n\tvpmaddubsw %5, %3, %3\n\tvpaddw %2, %0, %0\n\tvpaddw %3, %1, %1"
        : "+v"(sums[0]), "+v"(sums[1]), "=&v"(product), "+&v"(left)
        : "v"(right[0]), "v"(right[1]));
  } else {
#pragma GCC unroll 4
    for (int vector = 0; vector < Vectors; ++vector) AddProducts(sums[vector], left, right[vector]);
  }
}

}  // namespace
}  // namespace speechtok::ops::simd
