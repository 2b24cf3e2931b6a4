#include "ops/attention.h"

#include <ATen/Parallel.h>
#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "core/interrupt.h"
#include "core/profile.h"
#include "ops/parallel.h"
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

int64_t keys_in(const Packed& qkv, const AttentionOptions& options, size_t index) {
  return options.key_counts.empty() ? qkv.length(index) : std::min(options.key_counts.at(index), qkv.length(index));
}

at::Tensor plain(const Packed& qkv, int64_t heads, const AttentionOptions& options) {
  std::vector<at::Tensor> tiles;
  for (size_t index = 0; index < qkv.count(); ++index) {
    const int64_t length = qkv.length(index);
    const int64_t keys = keys_in(qkv, options, index);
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

/// A run of one segment's queries, for one head.
struct Task {
  int64_t offset;
  int64_t keys;
  int64_t head;
  int64_t first_query;
  int64_t end_query;
};

/// Longest first, so that no thread is left with a large task at the end.
std::vector<Task> plan(const Packed& qkv, int64_t heads, const AttentionOptions& options) {
  const bool few_heads = static_cast<int64_t>(qkv.count()) * heads < int64_t{8} * at::get_num_threads();
  const int64_t run = few_heads ? 256 : 1024;
  std::vector<Task> tasks;
  for (size_t index = 0; index < qkv.count(); ++index) {
    const int64_t length = qkv.length(index);
    for (int64_t head = 0; head < heads; ++head) {
      for (int64_t first = 0; first < length; first += run) {
        tasks.push_back({qkv.offsets[index], keys_in(qkv, options, index), head, first, std::min(first + run, length)});
      }
    }
  }
  std::ranges::sort(tasks, std::greater<>(),
                    [](const Task& task) { return task.keys * (task.end_query - task.first_query); });
  return tasks;
}

class TunedAttention {
 public:
  TunedAttention(const at::Tensor& qkv, int64_t heads, const AttentionOptions& options, const simd::Kernels& kernels)
      : kernels_(kernels),
        qkv_(qkv.contiguous()),
        heads_(heads),
        width_(qkv.size(1) / 3),
        head_width_(width_ / heads),
        output_(qkv.new_empty({qkv.size(0), width_})) {
    if (options.relative_keys) {
      embedding_ = options.relative_keys->embedding.contiguous();
      left_ = options.relative_keys->left;
    }
    const auto& bias = options.bias;
    if (!bias) return;
    reach_ = bias->table.size(1) / 2;
    gates_ = bias->gates.contiguous();
    // The lanes past a segment's last query read past the table's end.
    table_ = at::constant_pad_nd(bias->table, {0, kernels.panel_width}).contiguous();
  }

  void run(const Task& task) const {
    check_interrupt();
    const int64_t panel_elements = head_width_ * kernels_.panel_width;
    const int64_t band_rows = embedding_.defined() ? embedding_.size(0) + kernels_.panel_width - 1 : 0;
    const auto scratch =
        qkv_.new_empty({2 * panel_elements + band_rows * kernels_.panel_width + 2 * task.keys * head_width_});
    float* queries = scratch.mutable_data_ptr<float>();
    float* result = queries + panel_elements;
    float* band = result + panel_elements;
    float* keys = band + band_rows * kernels_.panel_width;
    float* values = keys + task.keys * head_width_;
    // In place, a head's rows are a multiple of 4 KB apart and would all fight over the same few cache sets.
    for (int64_t row = 0; row < task.keys; ++row) {
      std::copy_n(query_at(task, row) + width_, head_width_, keys + row * head_width_);
      std::copy_n(query_at(task, row) + 2 * width_, head_width_, values + row * head_width_);
    }
    for (int64_t first = task.first_query; first < task.end_query; first += kernels_.panel_width) {
      const int64_t columns = std::min(kernels_.panel_width, task.end_query - first);
      simd::AttentionPanel panel{queries, keys, values, result, task.keys, head_width_, columns};
      float gates[simd::kWidestPanel] = {};
      if (table_.defined()) {
        const float* gate = gates_.const_data_ptr<float>() + (task.offset + first) * heads_ + task.head;
        for (int64_t column = 0; column < columns; ++column) gates[column] = gate[column * heads_];
        panel.gates = gates;
        panel.bias = table_.const_data_ptr<float>() + task.head * table_.size(1) + reach_ + first;
      }
      gather_queries(task, first, columns, queries);
      if (embedding_.defined()) {
        fill_band(queries, band, band_rows);
        panel.band = band;
        panel.band_start = first - left_;
        panel.band_rows = band_rows;
      }
      kernels_.attend(panel);
      scatter_result(task, first, columns, result);
    }
  }

  const at::Tensor& output() const { return output_; }

 private:
  const float* query_at(const Task& task, int64_t row) const {
    return qkv_data_ + (task.offset + row) * 3 * width_ + task.head * head_width_;
  }

  void gather_queries(const Task& task, int64_t first, int64_t columns, float* panel) const {
    const float scale = 1 / std::sqrt(static_cast<float>(head_width_));
    const int64_t stride = kernels_.panel_width;
    if (columns < stride) std::fill_n(panel, head_width_ * stride, 0.0F);
    for (int64_t column = 0; column < columns; ++column) {
      const float* query = query_at(task, first + column);
      for (int64_t channel = 0; channel < head_width_; ++channel)
        panel[channel * stride + column] = query[channel] * scale;
    }
  }

  /// Scores each query against each distance, then moves column c down by c rows, so that a row belongs to one key.
  void fill_band(const float* queries, float* band, int64_t band_rows) const {
    const int64_t stride = kernels_.panel_width;
    const int64_t distances = embedding_.size(0);
    kernels_.float32.multiply(
        {embedding_.const_data_ptr<float>(), head_width_, 1, queries, band, distances, head_width_, stride, false});
    // From the bottom, since a row takes only from itself and those above it.
    for (int64_t row = band_rows - 1; row > 0; --row) {
      for (int64_t column = 0; column < stride; ++column) {
        band[row * stride + column] = band[std::clamp<int64_t>(row - column, 0, distances - 1) * stride + column];
      }
    }
  }

  void scatter_result(const Task& task, int64_t first, int64_t columns, const float* panel) const {
    const int64_t stride = kernels_.panel_width;
    float* row = output_.mutable_data_ptr<float>() + (task.offset + first) * width_ + task.head * head_width_;
    for (int64_t column = 0; column < columns; ++column, row += width_) {
      for (int64_t channel = 0; channel < head_width_; ++channel) row[channel] = panel[channel * stride + column];
    }
  }

  const simd::Kernels& kernels_;
  at::Tensor qkv_;
  const float* qkv_data_ = qkv_.const_data_ptr<float>();
  int64_t heads_;
  int64_t width_;
  int64_t head_width_;
  at::Tensor output_;
  int64_t reach_ = 0;
  at::Tensor table_;
  at::Tensor gates_;
  at::Tensor embedding_;
  int64_t left_ = 0;
};

/// libtorch has no such kernel for some cards and types, such as bf16 before Ampere.
bool can_fuse(c10::Device device, c10::ScalarType type) {
  static std::mutex mutex;
  static std::map<std::pair<c10::DeviceIndex, c10::ScalarType>, bool> known;
  const std::scoped_lock lock(mutex);
  const std::pair key(device.index(), type);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  try {
    fused_attention({at::zeros({2, int64_t{3} * 64}, device), {0, 2}}, /*heads=*/1, type);
    return known[key] = true;
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error&) {
    return known[key] = false;
  }
}

}  // namespace

at::Tensor fused_attention(const Packed& qkv, int64_t heads, c10::ScalarType type) {
  check_interrupt();
  // Each is [1, rows, heads, head width].
  const auto parts = qkv.rows.to(type).contiguous().view({1, qkv.rows.size(0), 3, heads, -1}).unbind(2);
  const auto offsets = send_to(qkv.rows.device(), at::tensor(qkv.offsets, at::TensorOptions(c10::kLong)).to(c10::kInt));
  const auto results =
      at::_efficient_attention_forward(parts[0], parts[1], parts[2], /*bias=*/std::nullopt, offsets, offsets,
                                       qkv.longest(), qkv.longest(), /*dropout_p=*/0, /*custom_mask_type=*/0);
  return std::get<0>(results).squeeze(0).flatten(1).to(c10::kFloat);
}

at::Tensor attention(const Packed& qkv, int64_t heads, const AttentionOptions& options, const Target& target) {
  const auto& [bias, relative_keys, key_counts] = options;
  TORCH_CHECK(!relative_keys || (!bias && relative_keys->embedding.size(1) * 3 * heads == qkv.rows.size(1)),
              "the relative keys do not fit");
  TORCH_CHECK(heads > 0 && qkv.rows.size(1) % (3 * heads) == 0, "the width is no multiple of the heads");
  TORCH_CHECK(!bias || (bias->table.size(0) == heads && bias->table.size(1) >= 2 * qkv.longest() - 1 &&
                        bias->gates.numel() == qkv.rows.size(0) * heads),
              "the relative bias does not cover the batch");
  const Stage stage("attention");
  const bool aligned = qkv.rows.size(1) / (3 * heads) % 8 == 0;
  if (target.tuned && target.device.is_cuda() && aligned && !bias && !relative_keys && key_counts.empty() &&
      can_fuse(target.device, target.plain_type())) {
    return fused_attention(qkv, heads, target.plain_type());
  }
  const simd::Kernels* kernels = kernels_for(target);
  if (kernels == nullptr) return plain(qkv, heads, options);
  const TunedAttention tuned(qkv.rows, heads, options, *kernels);
  const auto tasks = plan(qkv, heads, options);
  parallel_tasks(std::ssize(tasks), [&](int64_t index) { tuned.run(tasks[index]); });
  return tuned.output();
}

}  // namespace speechtok::ops
