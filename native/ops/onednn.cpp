#include "ops/onednn.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <cstdlib>

namespace speechtok::ops::onednn {
namespace {

c10::OperatorHandle find(const char* name, const char* overload = "") {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, overload);
}

/// Boxed calls depend on the schema alone, which is steadier between libtorch versions than the C++ signature.
at::Tensor call(const c10::OperatorHandle& op, torch::jit::Stack arguments) {
  op.callBoxed(arguments);
  return std::move(arguments.front()).toTensor();
}

c10::IValue or_none(const at::Tensor& tensor) {
  return tensor.defined() ? c10::IValue(tensor) : c10::IValue();
}

}  // namespace

void limit_kernel_caches() {
  setenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64", /*overwrite=*/0);
  setenv("LRU_CACHE_CAPACITY", "16", /*overwrite=*/0);
}

at::Tensor pack(const at::Tensor& weight) {
  static const auto op = find("mkldnn::_reorder_linear_weight");
  constexpr int64_t kTypicalRows = 1024;
  return call(op, {weight, kTypicalRows});
}

at::Tensor linear(const at::Tensor& input, const at::Tensor& packed, const at::Tensor& bias, Activation activation) {
  static const auto op = find("mkldnn::_linear_pointwise");
  const c10::List<std::optional<at::Scalar>> no_scalars;
  const auto fused = [&](const char* name) {
    return call(op, {input, packed, or_none(bias), name, no_scalars, /*algorithm=*/"none"});
  };
  if (activation == Activation::kGelu) return fused("gelu");
  if (activation == Activation::kSwish) return fused("swish");
  return activate(fused("none"), activation);
}

at::Tensor linear_add(const at::Tensor& input, const at::Tensor& packed, const at::Tensor& bias,
                      const at::Tensor& residual) {
  static const auto op = find("mkldnn::_linear_pointwise", "binary");
  return call(op, {input, residual, packed, or_none(bias), "add"});
}

}  // namespace speechtok::ops::onednn
