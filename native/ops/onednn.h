#pragma once

#include <ATen/core/Tensor.h>

#include "ops/activation.h"

/// oneDNN's own symbols are hidden in libtorch, so these go through the dispatcher.
namespace speechtok::ops::onednn {

/// Call before the first product. oneDNN compiles a kernel for every new row count and by default keeps a thousand,
/// which reads as a leak over a corpus. Settings that the user made stand.
void limit_kernel_caches();

/// weight: [out, in]. Returns it in oneDNN's blocked layout.
at::Tensor pack(const at::Tensor& weight);

/// `bias` may be undefined.
at::Tensor linear(const at::Tensor& input, const at::Tensor& packed, const at::Tensor& bias, Activation activation);

at::Tensor linear_add(const at::Tensor& input, const at::Tensor& packed, const at::Tensor& bias,
                      const at::Tensor& residual);

}  // namespace speechtok::ops::onednn
