#include "ops/panel_attention.h"

#include <ATen/Parallel.h>
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <cmath>

#include "core/interrupt.h"
#include "ops/parallel.h"

namespace speechtok::ops {
namespace {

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
        tasks.push_back({qkv.offsets[index], options.keys_in(qkv, index), head, first, std::min(first + run, length)});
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
    // Copy each head's rows: where they lie, they are a multiple of 4 KB apart and compete for the same cache sets.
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

}  // namespace

at::Tensor panel_attention(const Packed& qkv, int64_t heads, const AttentionOptions& options,
                           const simd::Kernels& kernels) {
  const TunedAttention tuned(qkv.rows, heads, options, kernels);
  const auto tasks = plan(qkv, heads, options);
  parallel_tasks(std::ssize(tasks), [&](int64_t index) { tuned.run(tasks[index]); });
  return tuned.output();
}

}  // namespace speechtok::ops
