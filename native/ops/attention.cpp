#include "ops/attention.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <algorithm>
#include <cmath>

#include "core/interrupt.h"
#include "core/profile.h"
#include "ops/fused_attention.h"
#include "ops/panel_attention.h"
#include "ops/tuning.h"

namespace speechtok::ops {
namespace {

/// Returns [1, heads, queries, length] for the queries from `first` on of a segment that starts at row `offset`.
at::Tensor expand(const RelativeBias& bias, int64_t offset, int64_t length, int64_t first, int64_t queries) {
  const int64_t reach = bias.table.size(1) / 2;
  const auto windows = bias.table.narrow(1, reach + first - (length - 1), queries + length - 1).unfold(1, length, 1);
  return (windows.flip(2) * bias.gates.narrow(0, offset + first, queries).t().unsqueeze(2)).contiguous().unsqueeze(0);
}

/// queries: [1, heads, count, head width], from the segment's query `first` on. Returns [1, heads, count, keys].
at::Tensor expand(const RelativeKeys& relative, const at::Tensor& queries, int64_t first, int64_t keys) {
  const auto positions = queries.options().dtype(c10::kLong);
  const auto distances =
      at::arange(keys, positions) - at::arange(first, first + queries.size(2), positions).unsqueeze(1);
  const auto rows = (distances + relative.left).clamp(0, relative.embedding.size(0) - 1);
  const auto scores = queries.matmul(relative.embedding.t()) / std::sqrt(queries.size(3));
  return scores.gather(/*dim=*/3, rows.expand({1, queries.size(1), -1, -1}));
}

at::Tensor plain(const Packed& qkv, int64_t heads, const AttentionOptions& options) {
  std::vector<at::Tensor> tiles;
  for (size_t index = 0; index < qkv.count(); ++index) {
    const int64_t length = qkv.length(index);
    const int64_t keys = options.keys_in(qkv, index);
    // Each is [1, heads, length, head width].
    const auto parts = qkv.segment(index).unflatten(1, {3, heads, -1}).permute({1, 2, 0, 3}).split(1);
    const int64_t tile = std::max<int64_t>(1, scratch_elements(qkv.rows.device()) / (heads * length));
    for (int64_t first = 0; first < length; first += tile) {
      check_interrupt();
      const auto queries = parts[0].slice(2, first, first + tile);
      std::optional<at::Tensor> mask;
      if (options.bias) mask = expand(*options.bias, qkv.offsets[index], keys, first, queries.size(2));
      if (options.relative_keys) mask = expand(*options.relative_keys, queries, first, keys);
      const auto attended =
          at::scaled_dot_product_attention(queries, parts[1].narrow(2, 0, keys), parts[2].narrow(2, 0, keys), mask);
      tiles.push_back(attended.squeeze(0).transpose(0, 1).flatten(1));
    }
  }
  return Packed::join(tiles).rows;
}

}  // namespace

at::Tensor attention(const Packed& qkv, int64_t heads, const AttentionOptions& options, const Target& target) {
  const auto& [bias, relative_keys, key_counts] = options;
  TORCH_CHECK(!relative_keys || (!bias && relative_keys->embedding.size(1) * 3 * heads == qkv.rows.size(1)),
              "the relative keys do not fit");
  TORCH_CHECK(heads > 0 && qkv.rows.size(1) % (3 * heads) == 0, "the width is no multiple of the heads");
  TORCH_CHECK(!bias || (bias->table.size(0) == heads && bias->table.size(1) >= 2 * qkv.longest() - 1 &&
                        bias->gates.numel() == qkv.rows.size(0) * heads),
              "the relative bias does not cover the batch");
  const Stage stage("attention");
  if (kernels_for(target) != nullptr) return panel_attention(qkv, heads, options, target);
  if (can_fuse_attention(target)) return fused_attention(qkv, heads, options, target.narrow_type());
  return plain(qkv.with(qkv.rows.to(c10::kFloat)), heads, options);
}

}  // namespace speechtok::ops
