#include "ops/paired_windows.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include <algorithm>
#include <array>

namespace speechtok::ops {
namespace {

enum Part : uint8_t { kShared, kFirst, kSecond };

/// With fewer columns the differences cost what the products gain, and with a shorter hop the passes are too shallow.
constexpr int64_t kLeastSize = 128;

}  // namespace

bool PairedWindows::pays(const at::Tensor& matrices, int64_t hop) {
  return matrices.size(0) == 1 && std::min(matrices.size(1), hop) >= kLeastSize && matrices.size(2) - hop >= kLeastSize;
}

PairedWindows::PairedWindows(const at::Tensor& matrix, const at::Tensor& bias, int64_t hop,
                             const simd::Kernels& kernels)
    : kernels_(&kernels) {
  std::array<std::vector<at::Tensor>, 3> weights;
  std::array<std::vector<PanelMatrix::Run>, 3> runs;
  // A run's offsets count from the start of the pair's first window.
  const auto add = [&](Part part, const at::Tensor& own, int64_t offset, std::optional<int64_t> subtracted = {}) {
    if (own.size(1) == 0) return;
    weights.at(part).push_back(own);
    runs.at(part).push_back({offset, own.size(1), subtracted});
  };
  for (int64_t start = 0; start < matrix.size(1); start += 2 * hop) {
    const auto later = matrix.slice(1, start + hop, start + 2 * hop);
    const auto earlier = matrix.narrow(1, start, later.size(1));
    const auto unpaired = matrix.slice(1, start + later.size(1), start + hop);
    add(kShared, earlier + later, start + hop);
    add(kFirst, earlier, start, /*subtracted=*/start + hop);
    add(kSecond, later, start + 2 * hop, /*subtracted=*/start + hop);
    add(kFirst, unpaired, start + later.size(1));
    add(kSecond, unpaired, start + later.size(1) + hop);
  }
  for (const Part part : {kShared, kFirst, kSecond}) {
    parts_.emplace_back(at::cat(weights.at(part), /*dim=*/1).unsqueeze(0), part == kShared ? bias : at::Tensor(),
                        runs.at(part), kernels, kernels.float32);
  }
}

void PairedWindows::multiply(const PanelMatrix::Rows& input, const at::Tensor& output, simd::Activation activation,
                             const float* residual) const {
  PanelMatrix::Rows firsts{input.data, /*group_stride=*/0, 2 * input.row_stride, {}, /*output_step=*/2};
  PanelMatrix::Rows seconds = firsts;
  for (const auto& [input_offset, output_row, rows] : input.stretches) {
    firsts.stretches.push_back({input_offset, output_row, (rows + 1) / 2});
    seconds.stretches.push_back({input_offset, output_row, rows / 2});
  }
  // The shared product waits in the row of the first result, until both have taken it as their residual.
  const float* shared = output.const_data_ptr<float>();
  const auto own_activation = residual == nullptr ? activation : simd::Activation::kNone;
  parts_[kShared].multiply(firsts, output, simd::Activation::kNone);
  parts_[kSecond].multiply(seconds, output.slice(0, 1), own_activation, shared);
  parts_[kFirst].multiply(firsts, output, own_activation, shared);
  if (residual == nullptr) return;
  const int64_t width = output.size(1);
  for (const auto& stretch : input.stretches) {
    float* rows = output.mutable_data_ptr<float>() + stretch.output_row * width;
    const int64_t count = stretch.rows * width;
    std::transform(rows, rows + count, residual + stretch.output_row * width, rows, std::plus<>());
    kernels_->normalize({rows, rows, 1, count, /*standardize=*/false, 0, nullptr, nullptr, activation});
  }
}

}  // namespace speechtok::ops
