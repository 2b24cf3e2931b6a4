#pragma once

#include <ATen/core/Tensor.h>

#include <string>

#include "ops/simd/kernels.h"

namespace speechtok::ops {

using simd::Activation;

/// Finds an activation by its name in a model's settings.
Activation activation_named(const std::string& name);

at::Tensor activate(const at::Tensor& input, Activation activation);

}  // namespace speechtok::ops
