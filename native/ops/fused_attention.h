#pragma once

#include "ops/attention.h"

namespace speechtok::ops {

/// Whether this target takes `fused_attention` for heads of this width.
bool can_fuse_attention(const Target& target, int64_t head_width);

/// As `attention`, computed and returned in `type` by ATen's fused kernels, which CUDA alone has. It takes one launch
/// where there are no options, and otherwise a few for each group of segments of like length.
at::Tensor fused_attention(const Packed& qkv, int64_t heads, const AttentionOptions& options, c10::ScalarType type);

}  // namespace speechtok::ops
