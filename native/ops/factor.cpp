#include "ops/factor.h"

#include <ATen/ops/baddbmm.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/sub.h>

#include <utility>

namespace speechtok::ops {

Factor Factor::of(const at::Tensor& values, const Target& target) {
  if (!target.splits_factors()) return {values.to(target.plain_type()), {}};
  const auto high = values.to(c10::kBFloat16);
  auto low = at::empty_like(high);
  at::sub_out(low, values, high);
  return values.is_cuda() ? Factor{high, low} : Factor{high.to(c10::kFloat), low.to(c10::kFloat)};
}

void multiply(at::Tensor out, const Factor& left, const Factor& right, bool adds) {
  const auto add_product = [&](const at::Tensor& first, const at::Tensor& second) {
    const int beta = std::exchange(adds, true) ? 1 : 0;
    if (out.dtype() == first.dtype()) {
      out.baddbmm_(first, second, beta);
    } else {
      at::baddbmm_out(out, out, first, second, /*out_dtype=*/c10::kFloat, beta);
    }
  };
  // Tensor cores truncate as they add, and the small terms would lose their digits if they came last.
  if (left.low.defined()) {
    add_product(left.low, right.high);
    add_product(left.high, right.low);
  }
  add_product(left.high, right.high);
}

}  // namespace speechtok::ops
