#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>

#include <string>
#include <vector>

// The ops whose CUDA kernel has rules of its own, or no counterpart on the CPU. The rules are those of the files named
// beside each, in PyTorch's aten/src/ATen/native.
namespace stand_in {

using Values = std::vector<c10::IValue>;

/// An op's arguments by name, with its tensors as the host sees them.
struct Call {
  const c10::FunctionSchema& schema;
  Values arguments;

  /// None where this op, or this version of it, has no such argument.
  c10::IValue operator[](const std::string& name) const {
    const auto index = schema.argumentIndexWithName(name);
    return index ? arguments.at(*index) : c10::IValue();
  }
  /// Undefined where it is left out.
  at::Tensor tensor(const std::string& name) const {
    const c10::IValue value = (*this)[name];
    return value.isTensor() ? value.toTensor() : at::Tensor();
  }
};

/// mm, addmm, bmm and baddbmm (cuda/Blas.cpp).
Values cublas_product(const Call& call);
/// transformers/cuda/flash_attn/flash_api.cpp
Values flash_attention(const Call& call);
/// transformers/cuda/attention.cu and mem_eff_attention/kernel_forward.h
Values efficient_attention(const Call& call);
/// cuda/RNN.cu
Values fused_lstm_cell(const Call& call);
/// cuda/layer_norm_kernel.cu
Values layer_norm(const Call& call);

}  // namespace stand_in
