// Each op, tuned and plain, against its textbook form in float64, at sizes that fit no tile.

#include <ATen/Context.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/conv_transpose1d.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/randn.h>

#include <cmath>
#include <limits>

#include "checks.h"
#include "ops/conv.h"
#include "ops/depthwise_conv.h"
#include "ops/nearest_code.h"
#include "ops/norm.h"
#include "ops/onednn.h"
#include "ops/smooth_snake.h"
#include "ops/transposed_conv.h"
#include "random.h"

namespace speechtok::check {
namespace {

using ops::Activation;

constexpr double kTolerance = 2e-5;

void check_linear(const Target& target, double tolerance) {
  for (const auto& [rows, in, out] : {std::array<int64_t, 3>{1, 1, 1}, {7, 48, 144}, {131, 515, 67}, {301, 257, 799}}) {
    const auto weight = random_weight({out, in}, target);
    const auto bias = at::randn({out}, target.device);
    const auto input = at::randn({rows, in}, target.device);
    const auto residual = at::randn({rows, out}, target.device);
    const ops::Linear linear(weight, bias, target);
    const auto product = exact(input).mm(exact(weight).t());
    const auto expected = product + exact(bias);
    expect_close(ops::Linear(weight, {}, target)(input), product, tolerance);
    expect_close(linear(input, Activation::kGelu), at::gelu(expected), tolerance);
    expect_close(linear(input, Activation::kGeluTanh), at::gelu(expected, "tanh"), tolerance);
    expect_close(linear(input, Activation::kRelu), expected.relu(), tolerance);
    expect_close(linear(input, Activation::kSwish), expected * expected.sigmoid(), tolerance);
    expect_close(linear(input, Activation::kElu), at::elu(expected), tolerance);
    expect_close(linear.add_to(residual, input), expected + exact(residual), tolerance);
  }
}

/// Only CPUs with AVX-512 take this path for a Linear, but it must be right whichever CPU runs the checks.
void check_onednn() {
  const auto weight = random_weight({67, 515}, {});
  const auto input = at::randn({131, 515});
  for (const auto activation : {Activation::kNone, Activation::kGelu, Activation::kSwish, Activation::kElu}) {
    expect_close(ops::onednn::linear(input, ops::onednn::pack(weight), {}, activation),
                 ops::activate(exact(input).mm(exact(weight).t()), activation), kTolerance);
  }
}

void check_transposed_conv(const Target& target) {
  for (const auto& [stride, trim, length] : {std::array<int64_t, 3>{2, 1, 1}, {5, 3, 37}, {8, 0, 3}}) {
    const auto weight = random_weight({35, 19, 2 * stride}, target);
    const auto bias = at::randn({19}, target.device);
    const auto input = at::randn({length, 35}, target.device);
    const Packed output = ops::TransposedConv(weight, bias, trim, trim, target)(Packed::join({input * 2, input}));
    const auto expected = at::conv_transpose1d(exact(input).t(), exact(weight), exact(bias), stride, trim).t();
    expect_close(output.segment(1), expected, kTolerance);
  }
}

void check_snake(const Target& target) {
  const auto alpha = at::linspace(-3, 40, 37, target.device);
  const ops::Snake snake(alpha, target);
  for (const double spread : {0.01, 1.0, 3000.0}) {
    const auto input = at::randn({1000, 37}, target.device) * spread;
    // The original rounds the angle to float32 too.
    const auto expected = exact(input) + exact(input * alpha).sin().square() / (exact(alpha) + 1e-9);
    const auto size = expected.abs().clamp_min(1);
    expect_close(exact(snake(Packed::single(input))) / size, expected / size, 1e-6);
  }
  const auto huge = at::randn({8, 37}, target.device) * 1e20;
  expect_close(snake(Packed::single(huge)), huge, 0);
}

void check_depthwise_conv(const Target& target) {
  for (const auto& [width, kernel, pad_before] : {std::array<int64_t, 3>{1, 1, 0}, {37, 7, 3}, {64, 31, 30}}) {
    const auto weight = random_weight({width, 1, kernel}, target);
    const auto bias = at::randn({width}, target.device);
    const Packed input = random_segments({1, 10, 197, 2, 49}, width, target);
    const Packed output = input.with(ops::DepthwiseConv(weight, bias, pad_before, target)(input));
    for (size_t index = 0; index < input.count(); ++index) {
      const auto padded = at::constant_pad_nd(exact(input.segment(index)).t(), {pad_before, kernel - 1 - pad_before});
      const auto expected = (padded.unfold(1, kernel, 1) * exact(weight)).sum(2).t() + exact(bias);
      expect_close(output.segment(index), expected, kTolerance);
    }
  }
}

/// The formulas of ops/smooth_snake.h, a term at a time.
at::Tensor exact_smooth_snake(const at::Tensor& x, const at::Tensor& alpha, const at::Tensor& beta,
                              const at::Tensor& up, const at::Tensor& down) {
  const auto shifted = [](const at::Tensor& rows, const at::Tensor& places) {
    return rows.index_select(0, places.clamp(0, rows.size(0) - 1));
  };
  const auto times = at::arange(x.size(0));
  auto phases = x.new_zeros({x.size(0), 2, x.size(1)});
  for (int64_t tap = 0; tap < 6; ++tap) {
    phases.select(1, 0) += 2 * up[2 * tap + 1] * shifted(x, times + 2 - tap);
    phases.select(1, 1) += 2 * up[2 * tap] * shifted(x, times + 3 - tap);
  }
  const auto doubled = (phases + (phases * alpha).sin().square() / (beta + 1e-9)).flatten(0, 1);
  auto sum = x.new_zeros(x.sizes());
  for (int64_t tap = 0; tap < 12; ++tap) sum += down[tap] * shifted(doubled, 2 * times + tap - 5);
  return sum;
}

void check_smooth_snake(const Target& target) {
  for (const int64_t width : {1, 37, 48}) {
    const auto alpha = at::linspace(0.5, 3, width, target.device);
    const auto beta = at::linspace(2, 0.7, width, target.device);
    // These taps are not symmetric, so that their order counts.
    const auto up = at::randn({12}, target.device) / 4;
    const auto down = at::randn({12}, target.device) / 4;
    const Packed input = random_segments({1, 2, 64, 65, 67, 1500}, width, target);
    const Packed output = input.with(ops::SmoothSnake({alpha, beta, target}, up, down, target)(input));
    for (size_t index = 0; index < input.count(); ++index) {
      const auto expected =
          exact_smooth_snake(exact(input.segment(index)), exact(alpha), exact(beta), exact(up), exact(down));
      expect_close(output.segment(index), expected, kTolerance);
    }
  }
}

/// The lengths span several of the blocks in which a tuned convolution asks for its rows.
void check_fused_rows(const Target& target) {
  constexpr int64_t kWidth = 37;
  const auto alpha = at::linspace(0.5, 3, kWidth, target.device);
  const auto filters = random_weight({kWidth, 1, 7}, target);
  const auto weight = random_weight({20, kWidth, 6}, target);
  const auto taps = at::randn({12}, target.device) / 4;
  const Packed input = random_segments({3, 10, 4100, 2, 1400}, kWidth, target);
  const auto results_on = [&](const Target& own) {
    const ops::Snake snake(alpha, own);
    const ops::SmoothSnake smooth(snake, taps, taps, own);
    const ops::DepthwiseConv depthwise(filters, alpha, /*pad_before=*/27, own, /*dilation=*/9, {{snake, snake}});
    const ops::Activate elu(Activation::kElu, own);
    const ops::Conv1d conv(weight, {}, {.stride = 3, .pad_before = 2, .pad_after = 4}, own);
    std::vector<at::Tensor> results;
    for (const ops::RowOp* op : std::initializer_list<const ops::RowOp*>{&snake, &smooth, &depthwise, &elu}) {
      results.push_back(own.tuned ? conv.after(*op, input).rows : conv(input.with((*op)(input))).rows);
    }
    return at::cat(results);
  };
  expect_close(results_on(target), results_on({target.device, target.precision, /*tuned=*/false}), kTolerance);
}

void check_conv(const Target& target, double tolerance) {
  struct Case {
    int64_t in, out, kernel;
    ops::ConvShape shape;
  };
  for (const auto& [in, out, kernel, shape] : {
           Case{1, 33, 10, {.stride = 5}},
           Case{130, 131, 3, {.stride = 2}},
           Case{48, 48, 128, {.groups = 16, .pad_before = 64, .pad_after = 63}},
           Case{96, 160, 19, {.groups = 2, .pad_before = 9, .pad_after = 9}},
           Case{300, 17, 3, {.dilation = 3, .pad_before = 3, .pad_after = 3}},
           Case{40, 1, 7, {}},
           Case{32, 9, 2, {.stride = 3}},
           Case{33, 8, 3, {.stride = 2, .dilation = 2, .pad_before = 2}},
           Case{5, 70, 4, {.stride = 2, .pad_before = 1, .pad_after = 1}},
       }) {
    const auto weight = random_weight({out, in / shape.groups, kernel}, target);
    const auto bias = at::randn({out}, target.device);
    const Packed input = random_segments({1, 10, 397, 2, 193}, in, target);
    const Packed output = ops::Conv1d(weight, bias, shape, target)(input);
    for (size_t index = 0; index < input.count(); ++index) {
      const auto padded = at::constant_pad_nd(exact(input.segment(index)).t(), {shape.pad_before, shape.pad_after});
      const bool fits = padded.size(1) > (kernel - 1) * shape.dilation;
      const auto expected =
          fits ? at::conv1d(padded, exact(weight), exact(bias), shape.stride, "valid", shape.dilation, shape.groups).t()
               : padded.new_empty({0, out});
      expect_close(output.segment(index), expected, tolerance);
    }
  }
}

void check_norm(const Target& target) {
  for (const int64_t width : {1, 7, 48, 515}) {
    const auto input = at::randn({130, width}, target.device) * 3 + 2;
    const auto scale = at::randn({width}, target.device);
    const auto shift = at::randn({width}, target.device);
    const auto standard = at::layer_norm(exact(input), {width}, {}, {}, 1e-3);
    expect_close(ops::Norm({}, {}, 1e-3, target)(input), standard, 1e-4);
    expect_close(ops::Norm(scale, shift, 1e-3, target)(input, Activation::kGelu),
                 at::gelu(standard * exact(scale) + exact(shift)), 1e-4);
    expect_close(ops::Norm(scale, shift, std::nullopt, target)(input), exact(input) * exact(scale) + exact(shift),
                 1e-5);
  }
  const auto sweep = at::linspace(-20, 20, 40001, target.device).unsqueeze(0);
  expect_close(ops::Norm::none(target)(sweep, Activation::kGelu), at::gelu(exact(sweep)), 2e-6);
  for (const auto activation : {Activation::kGeluTanh, Activation::kSwish, Activation::kElu}) {
    expect_close(ops::Norm::none(target)(sweep, activation), ops::activate(exact(sweep), activation), 4e-6);
  }
}

/// Values stay narrow on a GPU until they meet a residual, whose small changes 16 bits would lose.
void check_residual_keeps_its_bits(const Target& target) {
  const auto weight = random_weight({64, 64}, target);
  const auto input = at::randn({9, 64}, target.device);
  const auto residual = at::randn({9, 64}, target.device) * 1000;
  const auto expected = exact(residual) + exact(input).mm(exact(weight).t());
  const ops::Linear linear(weight, {}, target);
  TORCH_CHECK(linear(input).scalar_type() == target.narrow_type());
  expect_close(linear.add_to(residual, input), expected, 1e-2);
  const ops::Conv1d conv(weight.unsqueeze(2), {}, {}, target);
  expect_close(conv(Packed::single(input), Activation::kNone, residual).rows, expected, 1e-2);
}

void check_nearest_code(const Target& target) {
  constexpr double kSharedOffset = 1000;
  const auto codebooks = at::randn({3, 101, 37}, target.device).unbind(0);
  codebooks[0].add_(kSharedOffset);
  codebooks[0].select(0, 60).copy_(codebooks[0].select(0, 5));
  const auto frames = at::randn({200, 37}, target.device) + kSharedOffset;
  frames.select(0, 0).copy_(codebooks[0].select(0, 5));
  const ops::NearestCode nearest(codebooks, target);
  const auto codes = nearest(frames).cpu();
  TORCH_CHECK(codes.select(0, 0).select(0, 0).item<int>() == 5, "a tie must go to the lower index");
  auto remainder = exact(frames);
  for (int64_t stage = 0; stage < std::ssize(codebooks); ++stage) {
    const auto codebook = exact(codebooks[stage]);
    const auto chosen = codebook.index_select(0, codes.select(1, stage));
    const auto distances = (remainder.unsqueeze(1) - codebook).norm(2, {2});
    expect_close((remainder - chosen).norm(2, {1}), distances.amin({1}), 1e-5);
    remainder -= chosen;
  }
  for (const float bad : {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity()}) {
    frames.select(0, 3).select(0, 11).fill_(bad);
    const auto missing = nearest(frames).select(1, 0).eq(ops::NearestCode::kNoCode).cpu();
    TORCH_CHECK(missing.sum().item<int>() == 1 && missing[3].item<bool>(), "only the bad frame must have no code");
  }
}

}  // namespace

void check_ops(Checks& checks, c10::Device device) {
  at::manual_seed(1);
  for (const bool tuned : {false, true}) {
    const Target target{.device = device, .tuned = tuned};
    const std::string path = device.str() + (tuned ? ", tuned: " : ", plain: ");
    checks.run(path + "linear", [&] { check_linear(target, kTolerance); });
    checks.run(path + "linear in fp16", [&] { check_linear({device, Precision::kFp16, tuned}, 2e-2); });
    checks.run(path + "linear in bf16", [&] { check_linear({device, Precision::kBf16, tuned}, 1e-1); });
    checks.run(path + "convolution", [&] { check_conv(target, kTolerance); });
    checks.run(path + "convolution in fp16", [&] { check_conv({device, Precision::kFp16, tuned}, 2e-2); });
    checks.run(path + "residuals in fp16", [&] { check_residual_keeps_its_bits({device, Precision::kFp16, tuned}); });
    checks.run(path + "transposed convolution", [&] { check_transposed_conv(target); });
    checks.run(path + "snake", [&] { check_snake(target); });
    checks.run(path + "snake between low-pass filters", [&] { check_smooth_snake(target); });
    checks.run(path + "rows that a convolution takes on demand", [&] { check_fused_rows(target); });
    checks.run(path + "depthwise convolution", [&] { check_depthwise_conv(target); });
    if (ops::allows_onednn(target)) checks.run(path + "oneDNN's fused activations", check_onednn);
    checks.run(path + "norm and activations", [&] { check_norm(target); });
    checks.run(path + "nearest code", [&] { check_nearest_code(target); });
  }
  if (has_precision(device, Precision::kBf16x3)) {
    const Target target{device, Precision::kBf16x3};
    checks.run(device.str() + ", bf16x3: linear", [&] { check_linear(target, 5e-5); });
    checks.run(device.str() + ", bf16x3: convolution", [&] { check_conv(target, 5e-5); });
  }
  check_attention_ops(checks, device);
  if (device.is_cuda()) check_refusals(checks, device);
  check_narrow_products(checks, device);
}

}  // namespace speechtok::check
