#pragma once

#include "ops/attention.h"

namespace speechtok::ops {

bool can_fuse_attention(const Target& target);

/// As `attention`, computed and returned in `type` by ATen's fused kernels, which CUDA alone has. It takes one launch
/// where there are no options, and otherwise a few for each group of segments of like length.
at::Tensor fused_attention(const Packed& qkv, int64_t heads, const AttentionOptions& options, c10::ScalarType type);

}  // namespace speechtok::ops
