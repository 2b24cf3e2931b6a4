#include "core/packed.h"

#include <ATen/ops/cat.h>

#include <algorithm>

namespace speechtok {

Packed Packed::join(const std::vector<at::Tensor>& segments) {
  std::vector<int64_t> offsets{0};
  for (const auto& segment : segments) offsets.push_back(offsets.back() + segment.size(0));
  return {segments.size() == 1 ? segments.front() : at::cat(segments), std::move(offsets)};
}

std::vector<at::Tensor> Packed::segments() const {
  std::vector<at::Tensor> all(count());
  for (size_t index = 0; index < count(); ++index) all[index] = segment(index);
  return all;
}

Packed Packed::in_rows_of(int64_t width) const {
  Packed shaped{rows.view({-1, width}), offsets};
  for (int64_t& offset : shaped.offsets) offset /= width;
  return shaped;
}

int64_t Packed::longest() const {
  int64_t longest = 0;
  for (size_t index = 0; index < count(); ++index) longest = std::max(longest, length(index));
  return longest;
}

at::Tensor send_to(c10::Device device, const at::Tensor& tensor) {
  return device.is_cuda() ? tensor.pin_memory().to(device, tensor.scalar_type(), /*non_blocking=*/true) : tensor;
}

}  // namespace speechtok
