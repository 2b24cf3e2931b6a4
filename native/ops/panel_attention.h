#pragma once

#include "ops/attention.h"
#include "ops/simd/kernels.h"

namespace speechtok::ops {

/// As `attention`, in float32 by our own kernels for the CPU.
at::Tensor panel_attention(const Packed& qkv, int64_t heads, const AttentionOptions& options,
                           const simd::Kernels& kernels);

}  // namespace speechtok::ops
