#include "layers/time_norm.h"

#include <ATen/ops/arange.h>

#include <algorithm>

#include "ops/code_sums.h"
#include "ops/norm.h"

namespace speechtok {

TimeNorm::TimeNorm(const Weights& norm, const at::Tensor& filters, int64_t stride)
    : stride_(stride),
      filters_(filters.squeeze(1).to(c10::kDouble)),
      scale_(norm.read("weight").to(c10::kDouble)),
      shift_(norm.read("bias").to(c10::kDouble)) {}

TimeNorm::Affine TimeNorm::of_chunk(const at::Tensor& samples) const {
  const auto windows = samples.unfold(0, filters_.size(1), stride_);
  auto sum = filters_.new_zeros({windows.size(1)});
  auto products = sum.outer(sum);
  for (const auto& tile : windows.split(ops::divide_up(ops::scratch_elements(samples.device()), 8 * windows.size(1)))) {
    const auto exact = tile.to(c10::kDouble);
    sum += exact.sum(0);
    products += exact.t().mm(exact);
  }
  return from_sums(sum.unsqueeze(0), products.unsqueeze(0), sum.new_full({1, 1}, windows.size(0)));
}

TimeNorm::Affine TimeNorm::of_slots(const at::Tensor& signal, int64_t slot_samples, const std::vector<int64_t>& lengths,
                                    const at::Tensor& owners) const {
  const int64_t kernel = filters_.size(1);
  const int64_t per_slot = slot_samples / stride_;
  std::vector<int64_t> in_chunk;
  std::vector<int64_t> in_slot;  // The windows that start in a slot and end within its chunk.
  for (const int64_t length : lengths) {
    in_chunk.push_back((length - kernel) / stride_ + 1);
    for (int64_t slot = 0; slot < ops::divide_up(length, slot_samples); ++slot) {
      in_slot.push_back(std::clamp<int64_t>(in_chunk.back() - slot * per_slot, 0, per_slot));
    }
  }
  const int64_t slots = std::ssize(in_slot);
  const auto outside = at::arange(per_slot, owners.options()).ge(send_integers(signal.device(), in_slot).unsqueeze(1));
  const auto windows = signal.unfold(0, kernel, stride_)
                           .narrow(0, 0, slots * per_slot)
                           .to(c10::kDouble, /*non_blocking=*/false, /*copy=*/true, c10::MemoryFormat::Contiguous)
                           .view({slots, per_slot, kernel})
                           .masked_fill_(outside.unsqueeze(2), 0);
  const auto by_chunk = [&](const at::Tensor& by_slot) {
    return ops::sum_by_code(by_slot.flatten(1), owners.narrow(0, 0, slots), std::ssize(lengths));
  };
  return from_sums(by_chunk(windows.sum(1)), by_chunk(windows.transpose(1, 2).bmm(windows)).view({-1, kernel, kernel}),
                   send_integers(signal.device(), in_chunk, c10::kDouble).unsqueeze(1));
}

TimeNorm::Affine TimeNorm::from_sums(const at::Tensor& sums, const at::Tensor& products,
                                     const at::Tensor& counts) const {
  const auto mean = sums / counts;
  const auto covariance = products / counts.unsqueeze(2) - mean.unsqueeze(2) * mean.unsqueeze(1);
  const auto variance = (covariance.matmul(filters_.t()) * filters_.t()).sum(1).clamp_min(0);
  const auto scale = scale_ * (variance + ops::Norm::kUsualEpsilon).rsqrt();
  const auto shift = shift_ - mean.mm(filters_.t()) * scale;
  return {scale.to(c10::kFloat), shift.to(c10::kFloat)};
}

}  // namespace speechtok
