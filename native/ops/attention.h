#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "core/packed.h"
#include "core/target.h"

namespace speechtok::ops {

/// Adds gates[query, head] * table[head, reach + query - key] to each score. It stays in this factored form and is
/// expanded a tile at a time: whole, it takes 1.6 GB for 100 s of speech.
struct RelativeBias {
  at::Tensor table;  // [heads, 2 * reach + 1], with reach at least the longest segment's length less one
  at::Tensor gates;  // [rows, heads]
};

/// Adds query . embedding[clamp(key - query + left)] to each score before it is scaled (Shaw, Uszkoreit and Vaswani,
/// 2018). Each query meets the few embeddings once, and no [time, time, head width] tensor is made.
struct RelativeKeys {
  at::Tensor embedding;  // [distances, head width], shared by the heads
  int64_t left = 0;
};

struct AttentionOptions {
  std::optional<RelativeBias> bias{};
  std::optional<RelativeKeys> relative_keys{};
  /// For each segment, how many of its first frames serve as keys. Empty for all of them.
  std::vector<int64_t> key_counts{};

  int64_t keys_in(const Packed& qkv, size_t index) const {
    return key_counts.empty() ? qkv.length(index) : std::min(key_counts.at(index), qkv.length(index));
  }
};

/// Bidirectional scaled dot-product attention within each segment.
/// qkv: [time, 3 * width] per segment, the queries, keys and values side by side. Returns [rows, width].
at::Tensor attention(const Packed& qkv, int64_t heads, const AttentionOptions& options, const Target& target);

}  // namespace speechtok::ops
