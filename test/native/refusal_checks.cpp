// Calls that CUDA's kernels refuse before they launch. On the stand-in device these show that it is as strict as a
// card, and on a card that its rules are true.

#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/_thnn_fused_lstm_cell.h>
#include <ATen/ops/baddbmm.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/ones.h>

#include "checks.h"
#include "core/packed.h"

namespace speechtok::check {
namespace {

void expect_refusal(const std::function<void()>& call) {
  try {
    call();
  } catch (const c10::Error&) {
    return;
  }
  TORCH_CHECK(false, "it was accepted");
}

}  // namespace

void check_refusals(Checks& checks, c10::Device device) {
  const auto refuses = [&](const char* what, const std::function<void()>& call) {
    checks.run(c10::str(device, " refuses ", what), [&] { expect_refusal(call); });
  };
  const auto ones = [&](at::IntArrayRef shape, c10::ScalarType type = c10::kFloat) {
    return at::ones(shape, at::TensorOptions(device).dtype(type));
  };
  const auto flash = [&](c10::ScalarType type, c10::ScalarType offset_type) {
    const auto part = ones({8, 2, 64}, type);
    const auto offsets = send_integers(device, {0, 8}, offset_type);
    at::_flash_attention_forward(part, part, part, offsets, offsets, 8, 8, 0, false, false);
  };
  const auto attend_with = [&](const at::Tensor& bias) {
    const auto part = ones({1, bias.size(2), 2, 64}, c10::kHalf);
    at::_efficient_attention_forward(part, part, part, bias, {}, {}, {}, {}, 0, 0);
  };
  refuses("a tensor of the CPU", [&] { ones({2}).add(at::ones({2})); });
  refuses("factors of two types", [&] { ones({2, 2}).mm(ones({2, 2}, c10::kHalf)); });
  refuses("a product of integers", [&] { ones({2, 2}, c10::kLong).mm(ones({2, 2}, c10::kLong)); });
  refuses("a result that is narrower than its factors", [&] {
    auto out = ones({1, 2, 2}, c10::kHalf);
    at::baddbmm_out(out, out, ones({1, 2, 2}), ones({1, 2, 2}), c10::kHalf);
  });
  refuses("a norm of fp16 with a scale in float32", [&] { at::layer_norm(ones({2, 8}, c10::kHalf), {8}, ones({8})); });
  refuses("flash attention in float32", [&] { flash(c10::kFloat, c10::kInt); });
  refuses("flash attention with 64-bit offsets", [&] { flash(c10::kHalf, c10::kLong); });
  refuses("a bias of another type than the queries", [&] { attend_with(ones({1, 2, 8, 8})); });
  refuses("a bias whose rows are not aligned", [&] { attend_with(ones({1, 2, 7, 7}, c10::kHalf)); });
  refuses("LSTM gates of another size", [&] { at::_thnn_fused_lstm_cell(ones({2, 8}), ones({2, 8}), ones({2, 3})); });
}

}  // namespace speechtok::check
