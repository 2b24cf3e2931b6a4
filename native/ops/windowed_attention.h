#pragma once

#include "core/packed.h"

namespace speechtok::ops {

/// Scaled dot-product attention in which a step sees itself and the `window - 1` steps before it, in float32.
/// queries: [steps, width] per segment.
/// keys_values: [earlier + steps, 2 * width] per segment, side by side. Its last rows are those of the queries' steps.
/// Returns [rows of the queries, width].
at::Tensor windowed_attention(const Packed& queries, const Packed& keys_values, int64_t heads, int64_t window);

}  // namespace speechtok::ops
