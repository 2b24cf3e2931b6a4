#include "ops/fused_attention.h"

#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/addcmul.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <mutex>
#include <numeric>
#include <span>
#include <tuple>

#include "core/interrupt.h"
#include "ops/tuning.h"

namespace speechtok::ops {
namespace {

/// The kernels load 16 bytes at a time, so a head, and a row of a bias, must be a multiple of this many values.
constexpr int64_t kVectorValues = 8;
constexpr int64_t kWidestFlashHead = 256;

enum class FusedKernel : uint8_t { kEfficient, kFlash };

int64_t in_whole_vectors(int64_t values) {
  return divide_up(values, kVectorValues) * kVectorValues;
}

/// qkv: [time, 3, heads, head width] per segment. scale: of the scores. Returns [rows, heads, head width].
at::Tensor attend_packed(const Packed& qkv, double scale, FusedKernel kernel) {
  const auto parts = qkv.rows.unbind(1);
  const auto offsets = send_integers(qkv.rows.device(), qkv.offsets, c10::kInt);
  const int64_t longest = qkv.longest();
  if (kernel == FusedKernel::kFlash) {
    return std::get<0>(at::_flash_attention_forward(parts[0], parts[1], parts[2], offsets, offsets, longest, longest,
                                                    /*dropout_p=*/0, /*is_causal=*/false,
                                                    /*return_debug_mask=*/false, scale));
  }
  const auto results = at::_efficient_attention_forward(
      parts[0].unsqueeze(0), parts[1].unsqueeze(0), parts[2].unsqueeze(0), /*bias=*/std::nullopt, offsets, offsets,
      longest, longest, /*dropout_p=*/0, /*custom_mask_type=*/0, /*compute_log_sumexp=*/false, scale);
  return std::get<0>(results).squeeze(0);
}

/// Which kernels exist depends on the card, the type and how libtorch was built, so each is tried once.
bool has_kernel(FusedKernel kernel, c10::Device device, c10::ScalarType type) {
  static std::mutex mutex;
  static std::map<std::tuple<FusedKernel, c10::DeviceIndex, c10::ScalarType>, bool> known;
  const std::scoped_lock lock(mutex);
  const std::tuple key(kernel, device.index(), type);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  try {
    attend_packed(Packed::single(at::zeros({2, 3, 1, 64}, at::TensorOptions(device).dtype(type))), /*scale=*/1, kernel);
    return known[key] = true;
  } catch (const c10::Error& error) {
    if (tells_of_no_memory(error.what_without_backtrace())) throw;
    return known[key] = false;
  }
}

/// Segments padded to one length, since the kernel takes a bias only for such a batch. A segment is padded with its
/// own last row, so that nothing of a companion can reach it, not even a NaN.
class PaddedGroup {
 public:
  /// qkv: [time, 3, heads, head width] per segment. members: indices of segments, the longest first.
  PaddedGroup(const Packed& qkv, std::span<const size_t> members, double scale, const AttentionOptions& options)
      : options_(options), scale_(scale), length_(in_whole_vectors(qkv.length(members.front()))) {
    std::vector<int64_t> rows;
    std::vector<int64_t> key_counts;
    for (const size_t member : members) {
      for (int64_t row = 0; row < length_; ++row) {
        rows.push_back(qkv.offsets[member] + std::min(row, qkv.length(member) - 1));
      }
      key_counts.push_back(options.keys_in(qkv, member));
    }
    const c10::Device device = qkv.rows.device();
    const auto sources = send_integers(device, rows);
    const auto pad = [&](const at::Tensor& all) { return all.index_select(0, sources).unflatten(0, {-1, length_}); };
    parts_ = pad(qkv.rows).unbind(2);
    if (options.bias) gates_ = pad(options.bias->gates).to(qkv.rows.dtype()).transpose(1, 2).unsqueeze(3);
    positions_ = at::arange(length_, sources.options());
    const auto unused = positions_.ge(send_integers(device, key_counts).view({-1, 1, 1, 1}));
    key_mask_ = qkv.rows.new_zeros(unused.sizes()).masked_fill_(unused, -std::numeric_limits<double>::infinity());
  }

  /// Returns [segments * length, heads, head width].
  at::Tensor attend() const {
    const int64_t scores_per_query = parts_[0].size(0) * parts_[0].size(2) * length_;
    const int64_t tile = std::max<int64_t>(1, scratch_elements(positions_.device()) / scores_per_query);
    std::vector<at::Tensor> tiles;
    for (int64_t first = 0; first < length_; first += tile) {
      check_interrupt();
      const auto queries = parts_[0].slice(1, first, first + tile);
      tiles.push_back(std::get<0>(at::_efficient_attention_forward(
          queries, parts_[1], parts_[2], bias_for(queries, first), /*cu_seqlens_q=*/std::nullopt,
          /*cu_seqlens_k=*/std::nullopt, /*max_seqlen_q=*/std::nullopt, /*max_seqlen_k=*/std::nullopt,
          /*dropout_p=*/0, /*custom_mask_type=*/0, /*compute_log_sumexp=*/false, scale_)));
    }
    return (tiles.size() == 1 ? tiles.front() : at::cat(tiles, /*dim=*/1)).flatten(0, 1);
  }

 private:
  /// queries: [segments, count, heads, head width], from query `first` on. Returns [segments, heads, count, length].
  at::Tensor bias_for(const at::Tensor& queries, int64_t first) const {
    const int64_t count = queries.size(1);
    const std::vector shape{queries.size(0), queries.size(2), count, length_};
    const auto key_minus_query = positions_ - positions_.narrow(0, first, count).unsqueeze(1);
    if (const auto& relative = options_.relative_keys) {
      const auto embedding = (relative->embedding * scale_).to(queries.dtype());
      const auto scores = queries.narrow(3, 0, embedding.size(1)).contiguous().matmul(embedding.t()).transpose(1, 2);
      const auto columns = (key_minus_query + relative->left).clamp_(0, embedding.size(0) - 1);
      return scores.gather(/*dim=*/3, columns.expand(shape)).add_(key_mask_);
    }
    auto bias = queries.new_empty(shape);
    if (!options_.bias) return bias.copy_(key_mask_);
    const auto& table = options_.bias->table;
    // Only padding lies beyond the table's reach.
    const auto columns = (table.size(1) / 2 - key_minus_query).clamp_(0, table.size(1) - 1);
    const auto by_distance = table.to(queries.dtype()).index_select(1, columns.flatten()).view({-1, count, length_});
    return at::addcmul_out(bias, key_mask_, gates_.narrow(2, first, count), by_distance);
  }

  const AttentionOptions& options_;
  double scale_;
  int64_t length_;
  std::vector<at::Tensor> parts_;  // Queries, keys and values, each [segments, length, heads, head width].
  at::Tensor gates_;               // [segments, heads, length, 1]
  at::Tensor positions_;           // int64 [length]
  at::Tensor key_mask_;            // [segments, 1, 1, length]: 0 for a key, else minus infinity
};

/// Takes the segments by length, as many at a time as their bias has room for. Shapes are as for `attend_packed`.
at::Tensor attend_padded(const Packed& qkv, double scale, const AttentionOptions& options) {
  const std::vector<size_t> order = qkv.longest_first();
  std::vector<at::Tensor> results;
  std::vector<int64_t> places(qkv.rows.size(0));  // Where each row lies among the results.
  int64_t next_place = 0;
  for (std::span<const size_t> rest = order; !rest.empty() && qkv.length(rest.front()) > 0;) {
    const int64_t length = in_whole_vectors(qkv.length(rest.front()));
    const int64_t room = scratch_elements(qkv.rows.device()) / (qkv.rows.size(2) * length * length);
    auto members = rest.first(std::clamp<int64_t>(room, 1, std::ssize(rest)));
    // A segment of under half the length would be mostly padding.
    const auto fills_half = [&](size_t member) { return 2 * in_whole_vectors(qkv.length(member)) >= length; };
    members = members.first(std::ranges::count_if(members, fills_half));
    results.push_back(PaddedGroup(qkv, members, scale, options).attend());
    for (const size_t member : members) {
      std::iota(places.begin() + qkv.offsets[member], places.begin() + qkv.offsets[member + 1], next_place);
      next_place += length;
    }
    rest = rest.subspan(members.size());
  }
  return Packed::join(results).rows.index_select(0, send_integers(qkv.rows.device(), places));
}

}  // namespace

bool can_fuse_attention(const Target& target) {
  return target.is_tuned_gpu() && has_kernel(FusedKernel::kEfficient, target.device, target.narrow_type());
}

at::Tensor fused_attention(const Packed& qkv, int64_t heads, const AttentionOptions& options, c10::ScalarType type) {
  check_interrupt();
  Packed by_head = qkv.with(qkv.rows.to(type).contiguous().unflatten(1, {3, heads, -1}));
  const int64_t head_width = by_head.rows.size(3);
  // Zeros at the end of a head change no score.
  const int64_t lacking = in_whole_vectors(head_width) - head_width;
  if (lacking > 0) by_head.rows = at::constant_pad_nd(by_head.rows, {0, lacking});
  const double scale = 1 / std::sqrt(head_width);
  at::Tensor attended;
  if (options.bias || options.relative_keys || !options.key_counts.empty()) {
    attended = attend_padded(by_head, scale, options);
  } else {
    const bool flashes = type != c10::kFloat && head_width <= kWidestFlashHead &&
                         has_kernel(FusedKernel::kFlash, qkv.rows.device(), type);
    attended = attend_packed(by_head, scale, flashes ? FusedKernel::kFlash : FusedKernel::kEfficient);
  }
  return attended.narrow(2, 0, head_width).flatten(1);
}

}  // namespace speechtok::ops
