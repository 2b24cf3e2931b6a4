#include "layers/rotation.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/pow.h>

#include "core/packed.h"

namespace speechtok {

Rotation::Rotation(const at::Tensor& steps, const at::Tensor& frequencies, Pairs pairs, c10::Device device)
    : half_width_(frequencies.numel()), pairs_(pairs) {
  const auto angles = (steps.view({-1, 1, 1}) * frequencies).unsqueeze(pair_axis());
  const auto sines = angles.sin();
  cosines_ = send_to(device, angles.cos());
  signed_sines_ = send_to(device, at::cat({-sines, sines}, pair_axis()));
}

at::Tensor Rotation::frequencies(int64_t head_width, double base) {
  const int64_t count = head_width / 2;
  return at::pow(base, at::arange(count, c10::kFloat) / count).reciprocal();
}

at::Tensor Rotation::steps_within(const std::vector<int64_t>& lengths) {
  std::vector<at::Tensor> steps(lengths.size());
  for (size_t index = 0; index < lengths.size(); ++index) steps[index] = at::arange(lengths[index], c10::kFloat);
  return at::cat(steps);
}

at::Tensor Rotation::operator()(const at::Tensor& x) const {
  const auto paired =
      pairs_ == Pairs::kNeighbours ? x.unflatten(1, {-1, half_width_, 2}) : x.unflatten(1, {-1, 2, half_width_});
  return (paired * cosines_).addcmul_(paired.flip(pair_axis()), signed_sines_).flatten(1);
}

void Rotation::turn_queries_and_keys(const at::Tensor& query_key_value) const {
  const auto both = query_key_value.narrow(/*dim=*/1, 0, query_key_value.size(1) / 3 * 2);
  both.copy_((*this)(both));
}

}  // namespace speechtok
