// Each op, tuned and plain, against its textbook form in float64, at sizes that fit no tile.

#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/stack.h>
#include <torch/library.h>

#include <cmath>
#include <limits>

#include "check/checks.h"
#include "ops/attention.h"
#include "ops/conv.h"
#include "ops/depthwise_conv.h"
#include "ops/nearest_code.h"
#include "ops/norm.h"
#include "ops/onednn.h"

namespace speechtok::check {
namespace {

using ops::Activation;

constexpr double kTolerance = 2e-5;

at::Tensor exact(const at::Tensor& tensor) {
  return tensor.cpu().to(c10::kDouble);
}

/// Scaled so that a product over all but the first axis has unit variance.
at::Tensor random_weight(at::IntArrayRef shape, const Target& target) {
  const auto weight = at::randn(shape, target.device);
  return weight / std::sqrt(weight.select(0, 0).numel());
}

Packed random_segments(const std::vector<int64_t>& lengths, int64_t width, const Target& target) {
  std::vector<at::Tensor> segments(lengths.size());
  for (size_t index = 0; index < lengths.size(); ++index) {
    segments[index] = at::randn({lengths[index], width}, target.device);
  }
  return Packed::join(segments);
}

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

void check_conv(const Target& target) {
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
      expect_close(output.segment(index), expected, kTolerance);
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

at::Tensor textbook_attention(const at::Tensor& qkv, int64_t heads, const at::Tensor& table, const at::Tensor& gates) {
  const auto parts = qkv.unflatten(1, {3, heads, -1}).permute({1, 2, 0, 3}).unbind(0);
  const auto scores = parts[0].bmm(parts[1].transpose(1, 2)) / std::sqrt(parts[0].size(2));
  if (table.defined()) {
    auto score = scores.accessor<double, 3>();
    const auto distance = table.accessor<double, 2>();
    const auto gate = gates.accessor<double, 2>();
    for (int64_t head = 0; head < heads; ++head) {
      for (int64_t query = 0; query < qkv.size(0); ++query) {
        for (int64_t key = 0; key < qkv.size(0); ++key) {
          score[head][query][key] += gate[query][head] * distance[head][table.size(1) / 2 + query - key];
        }
      }
    }
  }
  return scores.softmax(2).bmm(parts[2]).transpose(0, 1).flatten(1);
}

void check_attention(const Target& target, bool biased) {
  // The last is long enough for several runs of queries, and for several tiles on the plain CPU path.
  for (const auto& [heads, head_width, longest] : {std::array<int64_t, 3>{1, 1, 97}, {2, 64, 300}, {5, 13, 1301}}) {
    Packed qkv = random_segments({1, 17, longest, 96, 65}, 3 * heads * head_width, target);
    qkv.rows *= 2;
    const ops::RelativeBias bias{at::randn({heads, 2 * longest - 1}, target.device),
                                 at::randn({qkv.rows.size(0), heads}, target.device)};
    const Packed output =
        qkv.with(ops::attention(qkv, heads, {.bias = biased ? std::optional(bias) : std::nullopt}, target));
    for (size_t index = 0; index < qkv.count(); ++index) {
      const auto expected =
          textbook_attention(exact(qkv.segment(index)), heads, biased ? exact(bias.table) : at::Tensor(),
                             exact(qkv.with(bias.gates).segment(index)));
      expect_close(output.segment(index), expected, 1e-4);
    }
  }
}

/// Does for the CPU what ATen's CUDA kernel is documented to do with `cu_seqlens`.
void stand_in_for_fused_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto given = torch::jit::pop(*stack, op.schema().arguments().size());
  const auto offsets = given[4].toTensor();
  const auto qkv = at::stack({given[0].toTensor(), given[1].toTensor(), given[2].toTensor()}, 2).squeeze(0);
  TORCH_CHECK(offsets.scalar_type() == c10::kInt && offsets.equal(given[5].toTensor()) && qkv.dim() == 4);
  TORCH_CHECK(given[6].toInt() == offsets.diff().max().item<int>() && given[7].toInt() == given[6].toInt());
  std::vector<at::Tensor> segments;
  for (int64_t index = 1; index < offsets.size(0); ++index) {
    const auto rows = qkv.slice(0, offsets[index - 1].item<int>(), offsets[index].item<int>()).flatten(1);
    segments.push_back(textbook_attention(exact(rows), qkv.size(2), {}, {}).to(qkv.scalar_type()));
  }
  torch::jit::push(*stack, Packed::join(segments).rows.view_as(given[0].toTensor()), offsets, offsets, offsets, 0, 0);
}

void check_fused_attention(c10::Device device) {
  constexpr int64_t kHeads = 3;
  torch::Library library(torch::Library::IMPL, "aten", c10::DispatchKey::CPU, __FILE__, __LINE__);
  library.impl("_efficient_attention_forward", torch::CppFunction::makeFromBoxedFunction<stand_in_for_fused_kernel>());
  const Packed qkv = random_segments({1, 17, 301, 64}, 3 * kHeads * 64, {device});
  for (const auto& [type, tolerance] : {std::pair{c10::kFloat, 1e-4}, {c10::kHalf, 1e-2}, {c10::kBFloat16, 1e-1}}) {
    const Packed output = qkv.with(ops::fused_attention(qkv, kHeads, type));
    for (size_t index = 0; index < qkv.count(); ++index) {
      expect_close(output.segment(index), textbook_attention(exact(qkv.segment(index)), kHeads, {}, {}), tolerance);
    }
  }
}

void check_relative_keys(const Target& target) {
  constexpr int64_t kHeads = 3;
  constexpr int64_t kHeadWidth = 13;
  for (const auto& [left, right] : {std::array<int64_t, 2>{64, 8}, {0, 0}, {3, 100}}) {
    const Packed qkv = random_segments({1, 17, 301, 97}, 3 * kHeads * kHeadWidth, target);
    const auto embedding = at::randn({left + right + 1, kHeadWidth}, target.device);
    const ops::AttentionOptions options{.relative_keys = {{embedding, left}}, .key_counts = {1, 17, 300, 96}};
    const Packed output = qkv.with(ops::attention(qkv, kHeads, options, target));
    for (size_t index = 0; index < qkv.count(); ++index) {
      const auto parts =
          exact(qkv.segment(index)).unflatten(1, {3, kHeads, -1}).unbind(1);  // [time, heads, head width]
      const int64_t keys = options.key_counts[index];
      for (int64_t query = 0; query < qkv.length(index); ++query) {
        const auto distances = (at::arange(keys) - query).clamp(-left, right) + left;
        const auto shifted_keys =
            parts[1].narrow(0, 0, keys) + exact(embedding).index_select(0, distances).unsqueeze(1);
        const auto weights = ((shifted_keys * parts[0][query]).sum(2) / std::sqrt(kHeadWidth)).softmax(0);
        const auto expected = (weights.unsqueeze(2) * parts[2].narrow(0, 0, keys)).sum(0);
        expect_close(output.segment(index)[query], expected.flatten(), 1e-4);
      }
    }
  }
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
    checks.run(path + "convolution", [&] { check_conv(target); });
    checks.run(path + "depthwise convolution", [&] { check_depthwise_conv(target); });
    if (ops::allows_onednn(target)) checks.run(path + "oneDNN's fused activations", check_onednn);
    checks.run(path + "attention with relative and masked keys", [&] { check_relative_keys(target); });
    checks.run(path + "norm and activations", [&] { check_norm(target); });
    checks.run(path + "attention", [&] { check_attention(target, /*biased=*/false); });
    checks.run(path + "attention with a relative bias", [&] { check_attention(target, /*biased=*/true); });
    checks.run(path + "nearest code", [&] { check_nearest_code(target); });
  }
  checks.run(device.str() + ": fused attention over packed segments", [&] { check_fused_attention(device); });
  check_narrow_products(checks, device);
}

}  // namespace speechtok::check
