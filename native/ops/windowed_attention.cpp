#include "ops/windowed_attention.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <algorithm>
#include <limits>

#include "core/interrupt.h"
#include "core/profile.h"
#include "ops/tuning.h"

namespace speechtok::ops {
namespace {

/// The queries go in blocks of this many, each with a copy of the keys that it sees. All blocks have one shape, so a
/// GPU takes a whole batch in one launch, and the time grows only in proportion to a recording's length.
constexpr int64_t kBlockQueries = 64;

/// The rows that make up the blocks. A place outside a segment repeats that segment's nearest row, so that a NaN in one
/// segment can't reach another.
struct QueryBlocks {
  QueryBlocks(const Packed& queries, const Packed& keys_values, int64_t keys_before) {
    for (size_t clip = 0; clip < queries.count(); ++clip) {
      const int64_t steps = queries.length(clip);
      const int64_t earlier = keys_values.length(clip) - steps;
      for (int64_t first = 0; first < steps; first += kBlockQueries) {
        const int64_t end = first + kBlockQueries;
        for (int64_t step = first; step < end; ++step) {
          if (step < steps) result_rows.push_back(std::ssize(query_rows));
          query_rows.push_back(queries.offsets[clip] + std::min(step, steps - 1));
        }
        for (int64_t step = first - keys_before; step < end; ++step) {
          key_rows.push_back(keys_values.offsets[clip] + earlier + std::clamp(step, -earlier, steps - 1));
        }
        absent_keys.push_back(keys_before - first - earlier);
      }
    }
  }

  std::vector<int64_t> query_rows;
  std::vector<int64_t> key_rows;
  std::vector<int64_t> absent_keys;  // For each block, how many of its keys would lie before the segment's start.
  std::vector<int64_t> result_rows;  // Where each query lies among the blocks' rows.
};

}  // namespace

at::Tensor windowed_attention(const Packed& queries, const Packed& keys_values, int64_t heads, int64_t window) {
  const Stage stage("attention");
  const auto device = queries.rows.device();
  // CUDA's kernel wants the mask's rows aligned.
  const int64_t keys_before = divide_up(window - 1, 16) * 16;
  const int64_t keys = keys_before + kBlockQueries;
  const QueryBlocks blocks(queries, keys_values, keys_before);
  const auto query_rows = send_integers(device, blocks.query_rows).view({-1, kBlockQueries});
  const auto key_rows = send_integers(device, blocks.key_rows).view({-1, keys});
  const auto absent_keys = send_integers(device, blocks.absent_keys).view({-1, 1, 1, 1});

  constexpr float kUnseen = -std::numeric_limits<float>::infinity();
  const auto places = at::arange(keys, key_rows.options());
  const auto steps_back = places.slice(0, keys_before).unsqueeze(1) - places;  // [queries, keys]
  const auto band = queries.rows.new_zeros({1, 1, kBlockQueries, keys});
  band.masked_fill_(steps_back.lt(0), kUnseen).masked_fill_(steps_back.gt(window - 1), kUnseen);

  const int64_t block_elements = keys * std::max(keys_values.rows.size(1), heads * kBlockQueries);
  const int64_t group = std::max<int64_t>(1, scratch_elements(device) / block_elements);
  std::vector<at::Tensor> results;
  for (int64_t first = 0; first < query_rows.size(0); first += group) {
    check_interrupt();
    // Returns [blocks, heads, rows of a block, head width].
    const auto gather = [&](const at::Tensor& source, const at::Tensor& rows, int64_t all_heads) {
      const auto own = rows.slice(0, first, first + group);
      return source.index_select(0, own.flatten()).view({own.size(0), own.size(1), all_heads, -1}).transpose(1, 2);
    };
    const auto key_and_value = gather(keys_values.rows, key_rows, 2 * heads).chunk(2, /*dim=*/1);
    const auto mask = band.masked_fill(places.lt(absent_keys.slice(0, first, first + group)), kUnseen);
    const auto attended = at::scaled_dot_product_attention(gather(queries.rows, query_rows, heads), key_and_value[0],
                                                           key_and_value[1], mask);
    results.push_back(attended.transpose(1, 2).reshape({-1, queries.rows.size(1)}));
  }
  return at::cat(results).index_select(0, send_integers(device, blocks.result_rows));
}

}  // namespace speechtok::ops
