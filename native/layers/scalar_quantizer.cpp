#include "layers/scalar_quantizer.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/tensor.h>

#include "core/profile.h"
#include "ops/nearest_code.h"

namespace speechtok {

ScalarQuantizer::ScalarQuantizer(int64_t width, const std::vector<double>& boundaries,
                                 const std::vector<double>& levels, const Target& target)
    : boundaries_(at::tensor(boundaries).to(target.device, c10::kFloat)) {
  const int64_t base = std::ssize(levels);
  const auto powers = at::pow(base, at::arange(width + 1, c10::kLong));
  const auto place_values = powers.slice(/*dim=*/0, 0, width);
  const auto tokens = at::arange(powers[width].item<int64_t>(), c10::kLong);
  const auto digits = tokens.unsqueeze(1).div(place_values, "floor").remainder(base);
  place_values_ = place_values.unsqueeze(1).to(target.device);
  vectors_ = at::tensor(levels).take(digits).to(target.device, c10::kFloat);
}

Packed ScalarQuantizer::quantize(const Packed& frames) const {
  const Stage stage("code search");
  const auto tokens = (frames.rows.unsqueeze(2).gt(boundaries_) * place_values_).sum({1, 2});
  const auto is_broken = frames.rows.sum(/*dim=*/1).isfinite().logical_not();
  return frames.with(tokens.masked_fill(is_broken, ops::NearestCode::kNoCode).to(c10::kInt).unsqueeze(1));
}

at::Tensor ScalarQuantizer::vectors(const at::Tensor& tokens) const {
  return vectors_.index_select(0, tokens.squeeze(1).clamp_min(0));
}

}  // namespace speechtok
