// Attention, tuned and plain, against its textbook form in float64.

#include <ATen/ops/arange.h>

#include <limits>

#include "checks.h"
#include "ops/attention.h"
#include "ops/precision_plan.h"
#include "ops/windowed_attention.h"
#include "random.h"

namespace speechtok::check {
namespace {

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

void check_attention(const Target& target, bool biased, double tolerance) {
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
      expect_close(output.segment(index), expected, tolerance);
    }
  }
}

void check_relative_keys(const Target& target, int64_t head_width, double tolerance) {
  constexpr int64_t kHeads = 3;
  for (const auto& [left, right] : {std::array<int64_t, 2>{64, 8}, {0, 0}, {3, 100}}) {
    const Packed qkv = random_segments({1, 17, 301, 97}, 3 * kHeads * head_width, target);
    const auto embedding = at::randn({left + right + 1, head_width}, target.device);
    const ops::AttentionOptions options{.relative_keys = {{embedding, left}}, .key_counts = {1, 17, 300, 96}};
    const Packed output = qkv.with(ops::attention(qkv, kHeads, options, target).cpu());
    for (size_t index = 0; index < qkv.count(); ++index) {
      const auto parts =
          exact(qkv.segment(index)).unflatten(1, {3, kHeads, -1}).unbind(1);  // [time, heads, head width]
      const int64_t keys = options.key_counts[index];
      for (int64_t query = 0; query < qkv.length(index); ++query) {
        const auto distances = (at::arange(keys) - query).clamp(-left, right) + left;
        const auto shifted_keys =
            parts[1].narrow(0, 0, keys) + exact(embedding).index_select(0, distances).unsqueeze(1);
        const auto weights = ((shifted_keys * parts[0][query]).sum(2) / std::sqrt(head_width)).softmax(0);
        const auto expected = (weights.unsqueeze(2) * parts[2].narrow(0, 0, keys)).sum(0);
        expect_close(output.segment(index)[query], expected.flatten(), tolerance);
      }
    }
  }
}

/// A GPU pads short segments and masks the padding, and a mask does not hide NaN.
void check_nan_stays_in_its_segment(const Target& target) {
  constexpr int64_t kHeads = 2;
  const Packed qkv = random_segments({13, 20, 17}, 3 * kHeads * 8, target);
  qkv.segment(1).fill_(std::numeric_limits<float>::quiet_NaN());
  const ops::RelativeBias bias{at::randn({kHeads, 39}, target.device), at::randn({50, kHeads}, target.device)};
  const Packed output = qkv.with(ops::attention(qkv, kHeads, {.bias = bias}, target));
  TORCH_CHECK(output.segment(0).isfinite().all().item<bool>() && output.segment(2).isfinite().all().item<bool>(),
              "a companion's NaN has spread");
}

/// Its bias is too large for one launch on a GPU.
void check_long_segment(const Target& target) {
  constexpr int64_t kHeads = 16;
  constexpr int64_t kLength = 3001;
  const Packed qkv = random_segments({kLength}, 3 * kHeads * 8, target);
  const ops::RelativeBias bias{at::randn({kHeads, 2 * kLength - 1}, target.device),
                               at::randn({kLength, kHeads}, target.device)};
  const ops::RelativeBias on_cpu{bias.table.cpu(), bias.gates.cpu()};
  expect_close(ops::attention(qkv, kHeads, {.bias = bias}, target),
               ops::attention(qkv.with(qkv.rows.cpu()), kHeads, {.bias = on_cpu}, {}), 1e-4);
}

void check_windowed(const Target& target) {
  constexpr int64_t kHeads = 3;
  constexpr int64_t kWidth = kHeads * 8;
  const Packed queries = random_segments({1, 65, 130, 7}, kWidth, target);
  const Packed keys_values = random_segments({1, 65, 400, 9}, 2 * kWidth, target);
  for (const int64_t window : {1, 17, 250}) {
    const Packed output = queries.with(ops::windowed_attention(queries, keys_values, kHeads, window).cpu());
    for (size_t index = 0; index < queries.count(); ++index) {
      const auto own = exact(queries.segment(index)).unflatten(1, {kHeads, -1});
      const auto all = exact(keys_values.segment(index)).unflatten(1, {2, kHeads, -1});
      for (int64_t step = 0; step < own.size(0); ++step) {
        const int64_t end = all.size(0) - own.size(0) + step + 1;
        const auto seen = all.slice(0, std::max<int64_t>(0, end - window), end).unbind(1);  // [keys, heads, head width]
        const auto weights = ((seen[0] * own[step]).sum(2) / std::sqrt(own.size(2))).softmax(0);
        expect_close(output.segment(index)[step], (weights.unsqueeze(2) * seen[1]).sum(0).flatten(), 1e-4);
      }
    }
  }
}

void check_each_kind(Checks& checks, const std::string& path, const Target& target, double tolerance) {
  checks.run(path + "attention", [&] { check_attention(target, /*biased=*/false, tolerance); });
  checks.run(path + "attention with a relative bias", [&] { check_attention(target, /*biased=*/true, tolerance); });
  checks.run(path + "attention with relative and masked keys", [&] {
    for (const int64_t head_width : {13, 16}) check_relative_keys(target, head_width, tolerance);
  });
  checks.run(path + "NaN stays in its segment", [&] { check_nan_stays_in_its_segment(target); });
}

}  // namespace

void check_attention_ops(Checks& checks, c10::Device device) {
  check_each_kind(checks, device.str() + ", plain: ", {.device = device, .tuned = false}, 1e-4);
  check_each_kind(checks, device.str() + ", tuned: ", {device}, 1e-4);
  checks.run(device.str() + ": windowed attention", [&] { check_windowed({device}); });
  if (device.is_cpu()) {
    const auto plan = std::make_shared<PrecisionPlan>(LayerPlans{{PrecisionPlan::kAttention, {Precision::kInt16}}});
    check_each_kind(checks, "cpu, int16: ", {.precision = Precision::kInt16, .plan = plan}, 4e-3);
    return;
  }
  checks.run(device.str() + ", tuned: attention over a long segment", [&] { check_long_segment({device}); });
  check_each_kind(checks, device.str() + ", fp16: ", {device, Precision::kFp16}, 4e-2);
  if (!has_precision(device, Precision::kBf16)) return;
  check_each_kind(checks, device.str() + ", bf16: ", {device, Precision::kBf16}, 3e-1);
}

}  // namespace speechtok::check
