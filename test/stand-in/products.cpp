// Matrix products as cuBLAS does them: summed in float32 whatever the factors' type, and rounded once.

#include <ATen/TensorOperators.h>

#include <algorithm>

#include "kernels.h"
#include "ledger.h"
#include "settings.h"

namespace stand_in {
namespace {

bool has_16_bits(const at::Tensor& tensor) {
  return tensor.scalar_type() == c10::kHalf || tensor.scalar_type() == c10::kBFloat16;
}

/// cuBLAS takes a matrix in place only if its rows, or its columns, are runs of memory that do not overlap.
void note_hidden_copy(const at::Tensor& matrix) {
  const auto has_runs = [&](int64_t along, int64_t across) {
    return (matrix.stride(along) == 1 || matrix.size(along) == 1) &&
           (matrix.stride(across) >= matrix.size(along) || matrix.size(across) == 1);
  };
  if (has_runs(-1, -2) || has_runs(-2, -1)) return;
  note_launch("hidden_copy", bytes_of(matrix) + static_cast<int64_t>(matrix.nbytes()));
}

void require_types(const Call& call, const at::Tensor& left, const at::Tensor& right) {
  const auto out = call.tensor("out");
  const auto addend = call["beta"].isNone() ? at::Tensor() : call.tensor("self");
  TORCH_CHECK(out.defined(), "The stand-in device has ", call.schema.name(), " only with a given result.");
  TORCH_CHECK(left.is_floating_point(), "\"addmm_cuda\" not implemented for '", left.scalar_type(), "'");
  TORCH_CHECK(left.dtype() == right.dtype(), "expected mat1 and mat2 to have the same dtype");
  const auto type = call["out_dtype"].isNone() ? left.scalar_type() : call["out_dtype"].toScalarType();
  TORCH_CHECK(out.scalar_type() == type, "Expected out tensor to have dtype ", type);
  TORCH_CHECK(!addend.defined() || addend.scalar_type() == type, "the addend must have the result's dtype");
  if (type == left.scalar_type()) return;
  TORCH_CHECK(type == c10::kFloat && has_16_bits(left),
              "out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs");
  TORCH_CHECK(left.scalar_type() == c10::kHalf || settings().capability >= kAmpere,
              "gemm input type at::BFloat16 and output type float is only supported with compute capability 8.0");
  // cuBLASLt would read such a bias in the factors' type.
  TORCH_CHECK(!addend.defined() || addend.dim() > 1, "a float32 bias vector does not go with 16-bit factors");
}

/// A matrix that all of a batch shares is returned once, so that it is not copied for each.
at::Tensor widened(const at::Tensor& factor) {
  const auto once = factor.dim() == 3 && factor.stride(0) == 0 ? factor.select(0, 0) : factor;
  return has_16_bits(once) ? once.to(c10::kFloat) : once;
}

}  // namespace

Values cublas_product(const Call& call) {
  const bool adds = !call["beta"].isNone();
  const auto left = call.arguments.at(adds ? 1 : 0).toTensor();
  const auto right = call.arguments.at(adds ? 2 : 1).toTensor();
  const auto addend = adds ? call.tensor("self") : at::Tensor();
  const auto out = call.tensor("out");
  require_types(call, left, right);
  auto shape = left.sizes().vec();
  shape.back() = right.size(-1);
  TORCH_CHECK(left.dim() == right.dim() && left.size(-1) == right.size(-2) && out.sizes() == shape &&
                  (left.dim() == 2 || left.size(0) == right.size(0)),
              "shapes ", left.sizes(), " and ", right.sizes(), " cannot be multiplied into ", out.sizes());
  if (out.numel() == 0) return {out};
  for (const auto& matrix : {left, right, out}) note_hidden_copy(matrix);

  const bool reads_addend = adds && !call["beta"].toScalar().equal(0);
  const bool fuses_bias = reads_addend && out.dim() == 2 && addend.dim() == 1;
  if (reads_addend && !fuses_bias && addend.const_data_ptr() != out.const_data_ptr()) {
    note_launch("hidden_copy", 2 * bytes_of(out));
  }
  if (settings().dry) return {out};
  const auto product = widened(left).matmul(widened(right));
  if (adds && !call["alpha"].toScalar().equal(1)) product.mul_(call["alpha"].toScalar());
  if (reads_addend) product.add_(addend, call["beta"].toScalar());
  return {out.copy_(product)};
}

}  // namespace stand_in
