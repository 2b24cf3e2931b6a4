#include "ops/linear.h"

#include <ATen/ops/linear.h>

#include "core/interrupt.h"
#include "ops/onednn.h"
#include "ops/tuning.h"

namespace speechtok::ops {

Linear::Linear(const at::Tensor& weight, const at::Tensor& bias, const Target& target)
    : weight_(uses_onednn(target) ? onednn::pack(weight.contiguous()) : weight.to(target.precision)),
      bias_(bias.defined() ? bias.to(target.precision) : bias) {}

at::Tensor Linear::operator()(const at::Tensor& input, Activation activation) const {
  check_interrupt();
  if (!weight_.is_mkldnn()) {
    return activate(at::linear(input.to(weight_.scalar_type()), weight_, bias_), activation).to(c10::kFloat);
  }
  if (activation == Activation::kGelu) return onednn::linear(input, weight_, bias_, "gelu", "none");
  return activate(onednn::linear(input, weight_, bias_, "none", ""), activation);
}

at::Tensor Linear::add_to(const at::Tensor& residual, const at::Tensor& input) const {
  if (!weight_.is_mkldnn()) return residual + (*this)(input);
  check_interrupt();
  return onednn::linear_add(input, weight_, bias_, residual);
}

}  // namespace speechtok::ops
