// CUDA's two fused attention kernels, for the uses that need no dropout, causal mask or window.

#include <ATen/ops/empty.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <algorithm>
#include <limits>

#include "kernels.h"
#include "settings.h"

namespace stand_in {
namespace {

constexpr int64_t kMostGridBatches = 65535;

/// The kernels load 16 bytes at a time, and end the process's use of the card if an address does not suit that.
void require_aligned(const at::Tensor& tensor, const char* name) {
  constexpr int64_t kBytes = 16;
  TORCH_CHECK(tensor.stride(-1) == 1, name, " must have a contiguous last dimension");
  TORCH_CHECK(reinterpret_cast<uintptr_t>(tensor.const_data_ptr()) % kBytes == 0, name, " is not correctly aligned");
  for (int64_t axis = 0; axis + 1 < tensor.dim(); ++axis) {
    TORCH_CHECK(tensor.size(axis) == 1 || tensor.stride(axis) * tensor.element_size() % kBytes == 0, name,
                " is not correctly aligned (stride ", axis, ")");
    TORCH_CHECK(axis == 0 || tensor.stride(axis) <= std::numeric_limits<int32_t>::max(), name, "'s stride overflows");
  }
}

void require_left_out(const Call& call, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const c10::IValue value = call[name];
    const bool unset = value.isNone() || (value.isTensor() && !value.toTensor().defined()) ||
                       (value.isScalar() && value.toScalar().toDouble() == 0);
    TORCH_CHECK(unset, "The stand-in device has no attention with ", name, ".");
  }
}

/// Each is [batch, time, heads, head width].
struct Heads {
  at::Tensor queries;
  at::Tensor keys;
  at::Tensor values;
  std::optional<double> scale;

  void require_fit() const {
    for (const auto& part : {queries, keys, values}) {
      TORCH_CHECK(part.dim() == 4 && part.numel() > 0 && part.dtype() == queries.dtype(),
                  "query, key and value must have the same dtype and number of dimensions, and not be empty");
      TORCH_CHECK(part.size(0) == queries.size(0) && part.sizes().slice(2) == queries.sizes().slice(2) &&
                      keys.size(1) == values.size(1),
                  "query, key and value do not match");
      TORCH_CHECK(part.size(3) * part.element_size() % 16 == 0, "no kernel found for this head width");
      require_aligned(part, "query, key or value");
    }
  }

  at::Tensor attend(const at::Tensor& bias = {}) const {
    const auto wide = [](const at::Tensor& part) { return part.transpose(1, 2).to(c10::kFloat); };
    const auto mask = bias.defined() ? std::optional(bias.to(c10::kFloat)) : std::nullopt;
    return at::scaled_dot_product_attention(wide(queries), wide(keys), wide(values), mask, /*dropout_p=*/0,
                                            /*is_causal=*/false, scale)
        .transpose(1, 2);
  }

  /// Attends within each segment of a batch of one. Queries past `longest` get no result, as the grid ends there.
  void attend_packed(const at::Tensor& query_offsets, const at::Tensor& key_offsets, int64_t longest,
                     const at::Tensor& out) const {
    for (const auto& offsets : {query_offsets, key_offsets}) {
      TORCH_CHECK(offsets.defined() && offsets.scalar_type() == c10::kInt && offsets.dim() == 1 &&
                      offsets.is_contiguous() && offsets.size(0) == query_offsets.size(0),
                  "cu_seqlens must be contiguous int32 vectors of one size");
    }
    TORCH_CHECK(queries.size(0) == 1, "cu_seqlen only supports batch_size=1");
    TORCH_CHECK(query_offsets.size(0) - 1 <= kMostGridBatches, "CUDA error: invalid configuration argument");
    for (int64_t index = 0; index + 1 < query_offsets.size(0) && !settings().dry; ++index) {
      const auto cut = [&](const at::Tensor& part, const at::Tensor& offsets) {
        const auto* bounds = offsets.const_data_ptr<int32_t>() + index;
        return part.narrow(1, bounds[0], bounds[1] - bounds[0]);
      };
      const Heads segment{cut(queries, query_offsets), cut(keys, key_offsets), cut(values, key_offsets), scale};
      cut(out, query_offsets).slice(1, 0, longest).copy_(segment.attend().slice(1, 0, longest));
    }
  }

  at::Tensor unwritten_result() const {
    auto out = at::empty(queries.sizes(), queries.options());
    return settings().dry ? out : out.fill_(std::numeric_limits<double>::quiet_NaN());
  }
};

}  // namespace

Values flash_attention(const Call& call) {
  TORCH_CHECK(settings().capability >= kAmpere, "FlashAttention only supports Ampere GPUs or newer.");
  require_left_out(call, {"dropout_p", "is_causal", "return_debug_mask", "window_size_left", "window_size_right",
                          "seqused_k", "alibi_slopes", "block_table", "num_splits"});
  // Packed segments come without a batch axis.
  const Heads heads{call.tensor("query").unsqueeze(0), call.tensor("key").unsqueeze(0),
                    call.tensor("value").unsqueeze(0), call["scale"].toOptional<double>()};
  heads.require_fit();
  TORCH_CHECK(heads.queries.scalar_type() == c10::kHalf || heads.queries.scalar_type() == c10::kBFloat16,
              "FlashAttention only support fp16 and bf16 data type");
  TORCH_CHECK(heads.queries.size(3) <= 256, "FlashAttention forward only supports head dimension at most 256");
  const auto out = heads.unwritten_result();
  heads.attend_packed(call.tensor("cum_seq_q"), call.tensor("cum_seq_k"), call["max_q"].toInt(), out);
  return {out.squeeze(0), at::Tensor(), at::Tensor(), at::Tensor(), at::Tensor()};
}

Values efficient_attention(const Call& call) {
  require_left_out(call, {"dropout_p", "custom_mask_type", "compute_log_sumexp", "seqlen_k", "window_size"});
  const Heads heads{call.tensor("query"), call.tensor("key"), call.tensor("value"), call["scale"].toOptional<double>()};
  heads.require_fit();
  const auto type = heads.queries.scalar_type();
  TORCH_CHECK(type == c10::kFloat || type == c10::kHalf || (type == c10::kBFloat16 && settings().capability >= kAmpere),
              "cutlassF: no kernel found to launch!");
  const auto bias = call.tensor("bias");
  if (bias.defined()) {
    const std::vector shape{heads.queries.size(0), heads.queries.size(2), heads.queries.size(1), heads.keys.size(1)};
    TORCH_CHECK(bias.scalar_type() == type, "invalid dtype for bias - should match query's dtype");
    TORCH_CHECK(bias.sizes() == shape, "attn_bias: wrong shape");
    require_aligned(bias, "attn_bias");
  }
  const auto out = heads.unwritten_result();
  if (call.tensor("cu_seqlens_q").defined()) {
    TORCH_CHECK(!bias.defined(), "the kernel does not move a bias on with the segments");
    heads.attend_packed(call.tensor("cu_seqlens_q"), call.tensor("cu_seqlens_k"), call["max_seqlen_q"].toInt(), out);
  } else {
    TORCH_CHECK(out.size(0) <= kMostGridBatches, "CUDA error: invalid configuration argument");
    if (!settings().dry) out.copy_(heads.attend(bias));
  }
  return {out, at::Tensor(), at::Tensor(), at::Tensor(), 0, 0};
}

}  // namespace stand_in
