#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace speechtok {

/// Where and how ops bind their weights.
struct Target {
  c10::Device device = c10::kCPU;
  /// The type of a Linear's product. Whatever passes between ops is float32.
  c10::ScalarType precision = c10::kFloat;
  /// False keeps every op on plain, differentiable ATen: the reference for the tuned paths.
  bool tuned = true;

  Target in_float32() const { return {device, c10::kFloat, tuned}; }
};

}  // namespace speechtok
