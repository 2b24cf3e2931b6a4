#include "ops/activation.h"

#include <ATen/ops/elu.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/silu.h>

#include "core/failure.h"

namespace speechtok::ops {

Activation activation_named(const std::string& name) {
  if (name == "gelu") return Activation::kGelu;
  if (name == "gelu_tanh") return Activation::kGeluTanh;
  if (name == "relu") return Activation::kRelu;
  if (name == "swish") return Activation::kSwish;
  throw Failure("INTERNAL", "There is no activation named ", name, ".");
}

at::Tensor activate(const at::Tensor& input, Activation activation) {
  if (activation == Activation::kNone) return input;
  if (activation == Activation::kRelu) return input.relu();
  if (activation == Activation::kSwish) return at::silu(input);
  if (activation == Activation::kElu) return at::elu(input);
  return at::gelu(input, activation == Activation::kGeluTanh ? "tanh" : "none");
}

}  // namespace speechtok::ops
