#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>

namespace speechtok::ops {

enum class Activation : uint8_t { kNone, kGelu, kGeluTanh, kRelu };

/// From its name in a model's settings.
Activation activation_named(const std::string& name);

at::Tensor activate(const at::Tensor& input, Activation activation);

}  // namespace speechtok::ops
