#include "ops/panel_attention.h"

#include <ATen/Parallel.h>
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <cmath>

#include "core/interrupt.h"
#include "ops/parallel.h"
#include "ops/precision_plan.h"
#include "ops/tuning.h"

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
  // Each run packs the head's keys anew, so the runs are as long as leaves every thread several of them.
  const int64_t run =
      256 * std::clamp<int64_t>(qkv.rows.size(0) * heads / (int64_t{1024} * at::get_num_threads()), 1, 8);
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

bool is_narrow(const Target& target) {
  return target.plan && target.plan->of(PrecisionPlan::kAttention).precision != Precision::kFp32;
}

class TunedAttention {
 public:
  TunedAttention(const at::Tensor& qkv, int64_t heads, const AttentionOptions& options, const Target& target)
      : kernels_(*kernels_for(target)),
        format_(is_narrow(target) ? kernels_.int16_attention : kernels_.float32_attention),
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
    table_ = at::constant_pad_nd(bias->table, {0, kernels_.panel_width}).contiguous();
  }

  void run(const Task& task) const {
    check_interrupt();
    const int64_t panel_elements = (head_width_ + simd::kSpareQueryRows) * kernels_.panel_width;
    const int64_t band_rows = embedding_.defined() ? embedding_.size(0) + kernels_.panel_width - 1 : 0;
    const auto scratch = qkv_.new_empty(
        {2 * panel_elements + band_rows * kernels_.panel_width + format_.head_words(task.keys, head_width_)});
    float* queries = scratch.mutable_data_ptr<float>();
    float* result = queries + panel_elements;
    float* band = result + panel_elements;
    float* head = band + band_rows * kernels_.panel_width;
    // Copy each head's rows: where they lie, they are a multiple of 4 KB apart and compete for the same cache sets.
    const float* keys = query_at(task, 0) + width_;
    format_.pack({keys, keys + width_, 3 * width_, task.keys, head_width_}, head);
    for (int64_t first = task.first_query; first < task.end_query; first += kernels_.panel_width) {
      const int64_t columns = std::min(kernels_.panel_width, task.end_query - first);
      simd::AttentionPanel panel{queries, head, result, task.keys, head_width_, columns};
      float gates[simd::kWidestPanel] = {};
      if (table_.defined()) {
        const float* gate = gates_.const_data_ptr<float>() + (task.offset + first) * heads_ + task.head;
        for (int64_t column = 0; column < columns; ++column) gates[column] = gate[column * heads_];
        panel.gates = gates;
        panel.bias = table_.const_data_ptr<float>() + task.head * table_.size(1) + reach_ + first;
      }
      gather_queries(task, first, columns, queries);
      fetch_ahead(task, first, columns);
      if (embedding_.defined()) {
        fill_band(queries, band, band_rows);
        panel.band = band;
        panel.band_start = first - left_;
        panel.band_rows = band_rows;
      }
      format_.attend(panel);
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

  /// Rows lie too far apart for the CPU to foresee them. These are the panel's results and the next one's queries.
  void fetch_ahead(const Task& task, int64_t first, int64_t columns) const {
    const float* results = output_.const_data_ptr<float>() + task.offset * width_ + task.head * head_width_;
    for (int64_t row = first; row < first + columns; ++row) {
      for (int64_t channel = 0; channel < head_width_; channel += simd::kFloatsInCacheLine) {
        __builtin_prefetch(query_at(task, std::min(row + columns, task.end_query - 1)) + channel);
        __builtin_prefetch(results + row * width_ + channel);
      }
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
  const simd::Attention& format_;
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

at::Tensor panel_attention(const Packed& qkv, int64_t heads, const AttentionOptions& options, const Target& target) {
  const TunedAttention tuned(qkv.rows, heads, options, target);
  const auto tasks = plan(qkv, heads, options);
  parallel_tasks(std::ssize(tasks), [&](int64_t index) { tuned.run(tasks[index]); });
  return tuned.output();
}

}  // namespace speechtok::ops
