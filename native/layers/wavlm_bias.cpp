#include "layers/wavlm_bias.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/linear.h>

#include <cmath>

#include "core/packed.h"

namespace speechtok {

at::Tensor DistanceBuckets::table(int64_t length) const {
  const int64_t per_side = embedding_.size(0) / 2;
  const int64_t exact = per_side / 2;
  // On the CPU and in float32, step for step as in the original: a distance at a bucket's edge must fall the same way.
  const auto key_minus_query = at::arange(length - 1, -length, -1, at::TensorOptions(c10::kLong));
  const auto distance = key_minus_query.abs();
  const auto octaves = (distance.clamp_min(exact).to(c10::kFloat) / exact).log();
  const double range = std::log(static_cast<double>(max_distance_) / static_cast<double>(exact));
  const auto far = (octaves / range * (per_side - exact) + exact).to(c10::kLong).clamp_max(per_side - 1);
  const auto buckets = distance.where(distance < exact, far) + (key_minus_query > 0).to(c10::kLong) * per_side;
  return embedding_.index_select(0, send_to(embedding_.device(), buckets)).t().contiguous();
}

// The original computes eight outputs and adds them in fours. Adding their weights first is the same.
BiasGate::BiasGate(const Weights& block)
    : weight_(block.read("gate.weight").unflatten(0, {2, -1}).sum(1)),
      bias_(block.read("gate.bias").unflatten(0, {2, -1}).sum(1)),
      scale_(block.read("gate_scale").flatten()) {}

at::Tensor BiasGate::operator()(const at::Tensor& frames) const {
  const auto gates = at::linear(frames.unflatten(1, {scale_.size(0), -1}), weight_, bias_).sigmoid().unbind(2);
  return gates[0] * (gates[1] * scale_ - 1) + 2;
}

}  // namespace speechtok
