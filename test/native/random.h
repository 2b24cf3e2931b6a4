#pragma once

#include <ATen/ops/randn.h>

#include <cmath>
#include <vector>

#include "core/packed.h"
#include "core/target.h"

namespace speechtok::check {

inline at::Tensor exact(const at::Tensor& tensor) {
  return tensor.cpu().to(c10::kDouble);
}

/// Scaled so that a product over all but the first axis has unit variance.
inline at::Tensor random_weight(at::IntArrayRef shape, const Target& target) {
  const auto weight = at::randn(shape, target.device);
  return weight / std::sqrt(weight.select(0, 0).numel());
}

inline Packed random_segments(const std::vector<int64_t>& lengths, int64_t width, const Target& target) {
  std::vector<at::Tensor> segments(lengths.size());
  for (size_t index = 0; index < lengths.size(); ++index) {
    segments[index] = at::randn({lengths[index], width}, target.device);
  }
  return Packed::join(segments);
}

}  // namespace speechtok::check
