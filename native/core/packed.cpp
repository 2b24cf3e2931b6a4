#include "core/packed.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <numeric>

namespace speechtok {

Packed Packed::join(const std::vector<at::Tensor>& segments) {
  std::vector<int64_t> offsets{0};
  for (const auto& segment : segments) offsets.push_back(offsets.back() + segment.size(0));
  return {segments.size() == 1 ? segments.front() : at::cat(segments), std::move(offsets)};
}

std::vector<int64_t> Packed::lengths() const {
  std::vector<int64_t> all(count());
  for (size_t index = 0; index < count(); ++index) all[index] = length(index);
  return all;
}

std::vector<size_t> Packed::longest_first() const {
  std::vector<size_t> order(count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater<>(), [this](size_t index) { return length(index); });
  return order;
}

Packed Packed::in_rows_of(int64_t width) const {
  Packed shaped{rows.view({-1, width}), offsets};
  for (int64_t& offset : shaped.offsets) offset /= width;
  return shaped;
}

Packed Packed::flattened() const {
  Packed flat{rows.flatten(), offsets};
  for (int64_t& offset : flat.offsets) offset *= rows.size(1);
  return flat;
}

int64_t Packed::longest() const {
  int64_t longest = 0;
  for (size_t index = 0; index < count(); ++index) longest = std::max(longest, length(index));
  return longest;
}

at::Tensor send_to(c10::Device device, const at::Tensor& tensor) {
  const auto source = device.is_cuda() && tensor.numel() > 0 ? tensor.pin_memory() : tensor;
  return source.to(device, tensor.scalar_type(), /*non_blocking=*/true);
}

at::Tensor send_integers(c10::Device device, const std::vector<int64_t>& values, c10::ScalarType type) {
  return send_to(device, at::tensor(values, at::TensorOptions(c10::kLong)).to(type));
}

}  // namespace speechtok
