#include "ops/layer_trials.h"

#include <ATen/TensorOperators.h>

namespace speechtok::ops {

// A later norm makes a quiet frame as large as a loud one, errors and all. So each row counts by the inverse of its
// energy, and the statistics are those that give the least relative error.
void LayerTrial::observe(const at::Tensor& sample, double products) {
  const auto rows = sample.to(c10::kDouble);
  const auto energies = rows.square().sum(1);
  const auto weights = energies.reciprocal().masked_fill(energies == 0, 0);
  const auto sums = rows.t().mv(weights);
  const auto squares = rows.square().t().mv(weights);
  const std::scoped_lock lock(mutex_);
  sums_ = sums_.defined() ? sums_ + sums : sums;
  squares_ = squares_.defined() ? squares_ + squares : squares;
  weight_ += weights.sum().item<double>();
  products_ += products;
}

Channels LayerTrial::channels() const {
  const auto mean = sums_ / weight_;
  const auto variance = (squares_ / weight_ - mean.square()).clamp_min(0);
  // A channel that was silent in this speech may fire in other speech, so none is taken for much quieter than the rest.
  return {mean.to(c10::kFloat), (variance + variance.mean() / 5).sqrt().to(c10::kFloat)};
}

}  // namespace speechtok::ops
