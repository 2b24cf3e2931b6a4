#include <ATen/TensorOperators.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/native_layer_norm.h>

#include "kernels.h"
#include "settings.h"

namespace stand_in {

Values fused_lstm_cell(const Call& call) {
  const auto from_input = call.tensor("input_gates");
  const auto from_hidden = call.tensor("hidden_gates");
  const auto cell = call.tensor("cx");
  TORCH_CHECK(from_input.dim() == 2 && from_input.sizes() == from_hidden.sizes() && cell.dim() == 2 &&
                  4 * cell.numel() == from_input.numel(),
              "the gates must be matrices of one size, and four times that of cx");
  TORCH_CHECK(from_input.dtype() == from_hidden.dtype() && from_input.dtype() == cell.dtype(), "expected one dtype");
  TORCH_CHECK(!call.tensor("input_bias").defined() && !call.tensor("hidden_bias").defined(),
              "The stand-in device has no LSTM cell with biases.");
  const auto sums = from_input + from_hidden;
  const auto gates = sums.chunk(4, /*dim=*/1);  // Input, forget, cell and output.
  const auto next_cell = gates[1].sigmoid() * cell + gates[0].sigmoid() * gates[2].tanh();
  return {gates[3].sigmoid() * next_cell.tanh(), next_cell, sums};
}

Values layer_norm(const Call& call) {
  const auto input = call.tensor("input");
  // The CPU's kernel would take float32 parameters beside a 16-bit input.
  const auto parameter = [&](const char* name) {
    const auto given = call.tensor(name);
    TORCH_CHECK(!given.defined() || given.dtype() == input.dtype(), "expected scalar type ", input.scalar_type(),
                " but found ", given.scalar_type());
    return given;
  };
  const auto scale = parameter("weight");
  const auto shift = parameter("bias");
  if (settings().dry) return {at::empty(input.sizes(), input.options()), at::Tensor(), at::Tensor()};
  const auto [output, mean, inverse_deviation] =
      at::native_layer_norm(input, call["normalized_shape"].toIntVector(), scale, shift, call["eps"].toDouble());
  return {output, mean, inverse_deviation};
}

}  // namespace stand_in
