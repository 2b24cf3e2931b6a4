#pragma once

#include <ATen/core/Tensor.h>

namespace speechtok::ops {

/// frames: [rows, width]. codes: int64 [rows]. Returns the sum of each code's frames, [count, width], added in the same
/// order on every run.
inline at::Tensor sum_by_code(const at::Tensor& frames, const at::Tensor& codes, int64_t count) {
  auto sums = frames.new_zeros({count, frames.size(1)});
  // The method depends on the device, because each one would use unordered atomic additions on the other kind.
  if (frames.is_cpu()) return sums.index_add_(0, codes, frames);
  return sums.index_put_(c10::List<std::optional<at::Tensor>>({codes}), frames, /*accumulate=*/true);
}

}  // namespace speechtok::ops
