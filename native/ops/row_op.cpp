#include "ops/row_op.h"

#include <ATen/ops/empty_like.h>

#include <algorithm>

#include "core/interrupt.h"
#include "core/profile.h"
#include "ops/parallel.h"

namespace speechtok::ops {

at::Tensor RowOp::operator()(const Packed& input) const {
  check_interrupt();
  const Stage stage("filters and activations");
  if (kernels_ == nullptr) return plain(input);
  const auto rows = input.rows.to(c10::kFloat).contiguous();
  auto output = at::empty_like(rows);
  const int64_t width = rows.size(1);
  for (size_t index = 0; index < input.count(); ++index) {
    const int64_t start = input.offsets[index] * width;
    const int64_t length = input.length(index);
    fill_padded(this, {rows.const_data_ptr<float>() + start, length, width, /*first=*/0, length},
                output.mutable_data_ptr<float>() + start);
  }
  return output;
}

void RowOp::fill_padded(const RowOp* op, const RowRange& range, float* output) {
  const int64_t width = range.width;
  const int64_t end = range.first + range.count;
  const int64_t low = std::clamp<int64_t>(0, range.first, end);
  const int64_t high = std::clamp(range.length, low, end);
  const auto output_at = [&](int64_t row) { return output + (row - range.first) * width; };
  std::fill(output, output_at(low), 0.0F);
  std::fill(output_at(high), output_at(end), 0.0F);
  // A task also reads the rows around its own, so it must be several times as long as the op's reach.
  const int64_t least_rows = std::max(divide_up(kCachedElements / 2, width), op == nullptr ? 0 : 4 * op->reach());
  const int64_t tasks = high == low ? 0 : std::max<int64_t>(1, (high - low) / least_rows);
  parallel_tasks(tasks, [&](int64_t task) {
    const int64_t first = low + (high - low) * task / tasks;
    const RowRange own{range.segment, range.length, width, first, low + (high - low) * (task + 1) / tasks - first};
    if (op == nullptr) {
      std::copy_n(own.first_row(), own.count * width, output_at(first));
    } else {
      op->fill(own, output_at(first));
    }
  });
}

void Activate::fill(const RowRange& range, float* output) const {
  kernels()->normalize({.input = range.first_row(),
                        .output = output,
                        .rows = 1,
                        .width = range.count * range.width,
                        .standardize = false,
                        .epsilon = 0,
                        .scale = nullptr,
                        .shift = nullptr,
                        .activation = activation_});
}

}  // namespace speechtok::ops
