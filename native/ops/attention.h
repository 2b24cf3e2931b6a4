#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "core/packed.h"
#include "core/target.h"

namespace speechtok::ops {

/// Adds gates[query, head] * table[head, reach + query - key] to each score. It stays in this factored form and is
/// expanded a tile at a time: whole, it takes 1.6 GB for 100 s of speech.
struct RelativeBias {
  at::Tensor table;  // [heads, 2 * reach + 1], with reach at least the longest segment's length less one
  at::Tensor gates;  // [rows, heads]
};

/// Bidirectional scaled dot-product attention within each segment.
/// qkv: [time, 3 * width] per segment, the queries, keys and values side by side. Returns [rows, width].
at::Tensor attention(const Packed& qkv, int64_t heads, const std::optional<RelativeBias>& bias, const Target& target);

}  // namespace speechtok::ops
