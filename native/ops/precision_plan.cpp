#include "ops/precision_plan.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <iomanip>
#include <span>

#include "ops/tuning.h"

namespace speechtok {

const LayerPlan& PrecisionPlan::of(const std::string& name) const {
  static const LayerPlan in_float32;
  const auto found = layers.find(name);
  return found == layers.end() ? in_float32 : found->second;
}

namespace ops {

// Only the signs count, since a weight that is folded from others may round differently on another machine.
std::string layer_name(const at::Tensor& matrices) {
  constexpr int64_t kNamedWeights = 4096;
  uint32_t hash = 2166136261U;  // This is FNV-1a.
  for (const float weight : std::span(matrices.const_data_ptr<float>(), std::min(matrices.numel(), kNamedWeights))) {
    hash = (hash ^ (weight < 0 ? 1U : 0U)) * 16777619U;
  }
  return c10::str(matrices.size(0) * matrices.size(1), "x", matrices.size(2), "-", std::hex, hash);
}

Target target_for_layer(const Target& target, const at::Tensor& matrices, int64_t run_length) {
  Target own = target;
  if (target.plan && kernels_for(target) != nullptr) {
    own.precision = target.plan->of(layer_name(matrices.contiguous())).precision;
  }
  return target_for_depth(own, run_length);
}

Channels Channels::of(const std::vector<int8_t>& calibration) {
  if (calibration.empty()) return {};
  const auto halves = at::tensor(calibration).to(c10::kFloat).chunk(2);
  const auto spread = halves.front().div(2).exp2();
  return {spread * halves.back() / 2, spread};
}

std::vector<int8_t> Channels::calibration() const {
  // A channel that hardly moves from a large centre gets a wider spread, so that the centre still fits in a byte.
  const auto powers = at::maximum(spread, centre.abs() / 50).log2().mul(2).round().clamp(-100, 100);
  const auto steps = (2 * centre / powers.div(2).exp2()).round().clamp(-127, 127);
  const auto bytes = at::cat({powers, steps}).to(c10::kChar);
  return {bytes.const_data_ptr<int8_t>(), bytes.const_data_ptr<int8_t>() + bytes.numel()};
}

}  // namespace ops
}  // namespace speechtok
