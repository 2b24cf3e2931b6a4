#pragma once

#include "ops/attention.h"

namespace speechtok::ops {

/// As `attention`, by our own kernels for the CPU: in float32, or in int16 where the target's plan says so.
at::Tensor panel_attention(const Packed& qkv, int64_t heads, const AttentionOptions& options, const Target& target);

}  // namespace speechtok::ops
