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

/// The fused block must give the very bits of its two layers, whichever of them is in 16 bits.
void check_feed_forward(const Target& target) {
  const auto input = at::randn({1500, 300});
  for (const auto& [first, second] :
       {std::pair{target, target}, {target, target.in_16_bits()}, {target.in_16_bits(), target}}) {
    const ops::Linear expand(at::randn({1024, 300}), at::randn({1024}), first);
    const ops::Linear contract(at::randn({300, 1024}), at::randn({300}), second);
    expect_close(expand.feed(contract, input, input, ops::Activation::kGelu),
                 contract.add_to(input, expand(input, ops::Activation::kGelu)), 0);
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

/// These shapes are wide enough to be multiplied in pairs of windows. The segments give odd and even numbers of rows.
void check_paired_windows() {
  for (const auto& [in, kernel, shape] : {
           std::tuple<int64_t, int64_t, ops::ConvShape>{130, 3, {.stride = 2}},
           {300, 7, {.pad_before = 3, .pad_after = 3}},
           {40, 10, {.stride = 5, .pad_before = 5}},
           {128, 2, {}},
       }) {
    const auto weight = at::randn({150, in, kernel});
    const auto bias = at::randn({150});
    TORCH_CHECK(ops::PairedWindows::pays(weight.flatten(1).unsqueeze(0), shape.stride * in), "it is not paired");
    const Packed input{at::randn({1500, in}), {0, 1, 12, 14, 34, 1500}};
    const ops::Conv1d plain(weight, bias, shape, {.tuned = false});
    const ops::Conv1d paired(weight, bias, shape, {});
    const auto expected = plain(input, ops::Activation::kGelu).rows;
    expect_rows_near(paired(input, ops::Activation::kGelu).rows, expected, 3e-6);
    expect_rows_near(paired(input, ops::Activation::kElu, expected).rows,
                     plain(input, ops::Activation::kElu, expected).rows, 3e-6);
  }
}

/// The inputs lie far from zero and differ in size, so that int8 is much worse without their calibration.
void check_planned_layers() {
  const auto weight = at::randn({200, 300});
  const auto spread = at::randn({300}).exp();
  const auto centre = at::randn({300}) * spread * 20;
  const auto input = at::randn({50, 300}) * spread + centre;
  const auto error_under = [&](const LayerPlans& layers) {
    const Target target{.precision = Precision::kInt8, .plan = std::make_shared<PrecisionPlan>(layers)};
    const auto expected = exact_product(input, weight);
    return ((ops::Linear(weight, {}, target)(input) - expected).norm() / expected.norm()).item<double>();
  };
  const std::string name = ops::layer_name(weight.unsqueeze(0));
  TORCH_CHECK(name == ops::layer_name(weight.unsqueeze(0) * 1.001), "rounding changes a layer's name");
  TORCH_CHECK(error_under({{"another", {Precision::kInt8}}}) < 1e-6, "a layer that is not named was narrowed");
  const double in_int16 = error_under({{name, {Precision::kInt16}}});
  TORCH_CHECK(in_int16 > 1e-5 && in_int16 < 1e-3, "int16 is off by ", in_int16);
  const double blind = error_under({{name, {Precision::kInt8}}});
  const double calibrated = error_under({{name, {Precision::kInt8, ops::Channels{centre, spread}.calibration()}}});
  TORCH_CHECK(calibrated < blind / 10, "int8 is off by ", calibrated, " when calibrated, and by ", blind, " when not");
}

}  // namespace

void check_narrow_products(Checks& checks, c10::Device device) {
  if (ops::kernels_for({device}) != nullptr) {
    checks.run("cpu: windows in pairs", check_paired_windows);
    checks.run("cpu: layers follow their plan", check_planned_layers);
  }
  for (const Mode& mode : {Mode{"bf16", Precision::kBf16, 8e-3}, Mode{"int16", Precision::kInt16, 1e-3},
                           Mode{"int8", Precision::kInt8, 3e-2}}) {
    if (!has_precision(device, mode.precision)) continue;
    const Target target{device, mode.precision};
    const std::string path = device.str() + ", " + mode.name + ": ";
    checks.run(path + "awkward sizes", [&] { check_sizes(target, mode.tolerance); });
    checks.run(path + "no sum overflows", [&] { check_extremes(target, mode.tolerance); });
    checks.run(path + "after a norm", [&] { check_source_norm(target, mode.tolerance); });
    checks.run(path + "convolution", [&] { check_convs(target, mode.tolerance); });
    if (ops::format_for(target) == nullptr) continue;
    checks.run(path + "a row is as if alone", [&] { check_company(target); });
    checks.run(path + "a feed-forward block", [&] { check_feed_forward(target); });
  }
}

}  // namespace speechtok::check
