// Products below float32 against float64, on the inputs that strain their scales and sums most.

#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/randn.h>

#include <limits>

#include "checks.h"
#include "ops/conv.h"
#include "ops/linear.h"

namespace speechtok::check {
namespace {

struct Mode {
  const char* name;
  Precision precision;
  /// About twice the rounding that the format's bits explain.
  double tolerance;
};

void expect_rows_near(const at::Tensor& actual, const at::Tensor& expected, double tolerance) {
  TORCH_CHECK(actual.sizes() == expected.sizes(), "got shape ", actual.sizes(), ", not ", expected.sizes());
  if (actual.numel() == 0) return;
  const auto errors = (actual.cpu() - expected).norm(2, {1}) / expected.norm(2, {1});
  const auto worst = errors.max().item<double>();
  TORCH_CHECK(worst <= tolerance, "a row is off by ", worst, " of its length, at shape ", actual.sizes());
}

at::Tensor exact_product(const at::Tensor& input, const at::Tensor& weight) {
  return input.cpu().to(c10::kDouble).mm(weight.cpu().to(c10::kDouble).t());
}

void check_sizes(const Target& target, double tolerance) {
  for (const auto& [rows, in, out] : {std::array<int64_t, 3>{1, 33, 65},
                                      {5, 255, 71},
                                      {7, 256, 97},
                                      {149, 257, 1100},
                                      {290, 513, 67},
                                      {4, 1283, 129}}) {
    const auto weight = at::randn({out, in}, target.device);
    const auto bias = at::randn({out}, target.device);
    const auto input = at::randn({rows, in}, target.device);
    const auto residual = at::randn({rows, out}, target.device);
    expect_rows_near(ops::Linear(weight, bias, target).add_to(residual, input),
                     exact_product(input, weight) + bias.cpu() + residual.cpu(), tolerance);
  }
}

/// A row that equals a row of the weights makes every term of one sum positive, and as large as the scales allow.
void check_extremes(const Target& target, double tolerance) {
  constexpr int64_t kDepth = 768;
  const auto noise = at::randn({100, kDepth}, target.device);
  const auto spikes = at::eye(kDepth, target.device).narrow(0, 0, 20) * 28;
  const auto weight = at::cat({noise, noise.sign(), noise.new_ones({1, kDepth}), spikes});
  const auto input = at::cat({weight, -weight, noise + 30, noise.narrow(0, 0, 20) + spikes * 10, noise * 1e-3});
  const ops::Linear linear(weight, {}, target);
  expect_rows_near(linear(input), exact_product(input, weight), tolerance);
  expect_close(linear(noise * 0), noise.new_zeros({100, weight.size(0)}), 1e-12);
}

void check_source_norm(const Target& target, double tolerance) {
  constexpr int64_t kDepth = 300;
  const auto scale = at::randn({kDepth}, target.device).exp();
  scale.narrow(0, 0, 3).zero_();
  const ops::Norm norm(scale, at::randn({kDepth}, target.device) * 3, 1e-5, target);
  const auto weight = at::randn({200, kDepth}, target.device);
  weight.select(1, 7).zero_();
  const auto input = norm(at::randn({50, kDepth}, target.device));
  expect_rows_near(ops::Linear(weight, {}, target, &norm)(input), exact_product(input, weight), tolerance);
}

void check_company(const Target& target) {
  const ops::Linear linear(at::randn({1100, 700}), {}, target);
  const auto input = at::randn({301, 700});
  input[3][699] = std::numeric_limits<float>::quiet_NaN();
  input[4][0] = std::numeric_limits<float>::infinity();
  input[5] *= 1e6;
  const auto together = linear(input);
  TORCH_CHECK(!together.narrow(0, 3, 2).isfinite().any().item<bool>(), "NaN or infinity turned into a number");
  for (const int64_t row : {0, 2, 6, 150, 300}) {
    expect_close(linear(input.narrow(0, row, 1)), together.narrow(0, row, 1), 0);
  }
}

void check_convs(const Target& target, double tolerance) {
  for (const auto& [in, kernel, shape] : {
           std::tuple<int64_t, int64_t, ops::ConvShape>{200, 3, {.stride = 2}},
           {96, 19, {.groups = 2, .pad_before = 9, .pad_after = 9}},
           {300, 3, {.dilation = 3, .pad_before = 3, .pad_after = 3}},
       }) {
    const auto weight = at::randn({600, in / shape.groups, kernel}, target.device);
    const Packed input{at::randn({200, in}, target.device), {0, 1, 12, 200}};
    const ops::Conv1d plain(weight, {}, shape, {.device = target.device, .tuned = false});
    expect_rows_near(ops::Conv1d(weight, {}, shape, target)(input).rows, plain(input).rows.cpu(), tolerance);
  }
}

}  // namespace

void check_narrow_products(Checks& checks, c10::Device device) {
  for (const Mode& mode : {Mode{"bf16", Precision::kBf16, 8e-3}, Mode{"int16", Precision::kInt16, 1e-3},
                           Mode{"int8", Precision::kInt8, 3e-2}}) {
    if (!has_precision(device, mode.precision)) continue;
    const Target target{device, mode.precision};
    const std::string path = device.str() + ", " + mode.name + ": ";
    checks.run(path + "awkward sizes", [&] { check_sizes(target, mode.tolerance); });
    checks.run(path + "no sum overflows", [&] { check_extremes(target, mode.tolerance); });
    checks.run(path + "after a norm", [&] { check_source_norm(target, mode.tolerance); });
    checks.run(path + "convolution", [&] { check_convs(target, mode.tolerance); });
    if (ops::format_for(target) != nullptr) checks.run(path + "a row is as if alone", [&] { check_company(target); });
  }
}

}  // namespace speechtok::check
