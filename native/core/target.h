#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <cstdint>

namespace speechtok {

/// The fewest bits that the factors of a product may have. An op takes more where that is as fast.
enum class Precision : uint8_t { kFp32, kBf16, kFp16, kInt16, kInt8 };

/// Where and how ops bind their weights. Whatever passes between ops is float32.
struct Target {
  c10::Device device = c10::kCPU;
  Precision precision = Precision::kFp32;
  /// False keeps every op on plain, differentiable ATen: the reference for the tuned paths.
  bool tuned = true;

  Target in_float32() const { return {device, Precision::kFp32, tuned}; }
  /// For a layer that 8 bits would harm.
  Target in_16_bits() const { return {device, precision == Precision::kInt8 ? Precision::kInt16 : precision, tuned}; }

  /// The type of a product on plain ATen, which has none for integers.
  c10::ScalarType plain_type() const {
    if (precision == Precision::kBf16) return c10::kBFloat16;
    return precision == Precision::kFp16 ? c10::kHalf : c10::kFloat;
  }
};

}  // namespace speechtok
