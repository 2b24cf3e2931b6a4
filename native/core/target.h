#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <cstdint>
#include <memory>

namespace speechtok {

/// The fewest bits that the factors of a product may have, from the most to the fewest. An op takes more where that is
/// as fast.
enum class Precision : uint8_t { kFp32, kBf16x3, kBf16, kFp16, kInt16, kInt8 };

struct PrecisionPlan;

/// Where and how ops bind their weights. An op takes float32 or the target's narrow type, and may return either. A sum
/// with a residual, and the frames that leave an encoder, are always float32.
struct Target {
  c10::Device device = c10::kCPU;
  Precision precision = Precision::kFp32;
  /// False keeps every op on plain, differentiable ATen: the reference for the tuned paths.
  bool tuned = true;
  /// If this is set, it decides each layer's precision on a CPU. See Note [Plans].
  std::shared_ptr<const PrecisionPlan> plan{};

  Target in_float32() const { return {device, Precision::kFp32, tuned}; }
  /// The target for a layer that usually loses too much accuracy in 8 bits. A plan knows better, and overrules this.
  Target in_16_bits() const {
    return {device, precision == Precision::kInt8 ? Precision::kInt16 : precision, tuned, plan};
  }

  /// The type of a product on plain ATen, which has none for integers.
  c10::ScalarType plain_type() const {
    if (precision == Precision::kBf16) return c10::kBFloat16;
    return precision == Precision::kFp16 ? c10::kHalf : c10::kFloat;
  }

  bool is_tuned_gpu() const { return tuned && device.is_cuda(); }
  /// See Note [Split factors]. Plain ATen takes bf16x3 for float32.
  bool splits_factors() const { return tuned && precision == Precision::kBf16x3; }
  /// The type that values keep from one product to the next. Memory limits a GPU, so it does not widen them there.
  c10::ScalarType narrow_type() const { return is_tuned_gpu() ? plain_type() : c10::kFloat; }
};

}  // namespace speechtok
