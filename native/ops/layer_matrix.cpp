#include "ops/layer_matrix.h"

#include <ATen/ops/from_blob.h>

#include "ops/tuning.h"

namespace speechtok::ops {
namespace {

/// With fewer columns, turning a row into bytes costs more than its products gain.
constexpr int64_t kLeastInt8Columns = 128;
/// About so many of a stretch's rows are enough to tell each input's centre and spread.
constexpr int64_t kReportedRows = 128;

std::vector<PanelMatrix::Run> runs_of(const LayerMatrix::Window& window, int64_t depth) {
  std::vector<PanelMatrix::Run> runs(depth / window.run_length);
  for (int64_t run = 0; run < std::ssize(runs); ++run) runs[run] = {run * window.run_stride, window.run_length};
  return runs;
}

}  // namespace

LayerMatrix::LayerMatrix(const at::Tensor& matrices, const at::Tensor& bias, const Window& window, const Target& target,
                         const Channels& channels)
    : window_(window), groups_(matrices.size(0)), depth_(matrices.size(2)) {
  const auto dense = matrices.contiguous();
  const simd::Kernels& kernels = *kernels_for(target);
  const auto packed = [&](Precision precision, const Channels& known) {
    return PanelMatrix(dense, bias, runs_of(window, depth_), kernels, format_among(kernels, precision), known);
  };
  if (target.precision == Precision::kFp32 && !is_on_trial(target) && PairedWindows::pays(dense, window.hop)) {
    paired_.emplace(dense[0], bias, window.hop, kernels);
    return;
  }
  if (!target.plan) {
    panels_ = packed(target.precision, channels);
    return;
  }
  const std::string name = layer_name(dense);
  panels_ = packed(target.precision, Channels::of(target.plan->of(name).calibration));
  if (!is_on_trial(target)) return;
  trials_ = target.plan->trials;
  trial_ = &trials_->layers[name];
  const Precision wanted = dense.size(1) < kLeastInt8Columns ? Precision::kInt16 : Precision::kInt8;
  trial_->narrowest = target_for_depth({target.device, wanted}, window.run_length).precision;
  if (const auto found = trials_->alternatives.find(name); found != trials_->alternatives.end()) {
    alternative_ = packed(found->second.precision, Channels::of(found->second.calibration));
  }
}

void LayerMatrix::multiply(const PanelMatrix::Rows& input, const at::Tensor& output, simd::Activation activation,
                           const float* residual) const {
  if (trials_ && trials_->alternatives.empty()) report(input, output.size(1));
  if (paired_) {
    paired_->multiply(input, output, activation, residual);
  } else if (alternative_ && trial_->is_narrow) {
    alternative_->multiply(input, output, activation, residual);
  } else if (panels_) {
    panels_->multiply(input, output, activation, residual);
  }
}

void LayerMatrix::report(const PanelMatrix::Rows& input, int64_t columns) const {
  for (const auto& stretch : input.stretches) {
    if (stretch.rows == 0) continue;
    const int64_t step = divide_up(stretch.rows, kReportedRows);
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the tensor is only read.
    const auto sample =
        at::from_blob(const_cast<float*>(input.data + stretch.input_offset),
                      {groups_, divide_up(stretch.rows, step), depth_ / window_.run_length, window_.run_length},
                      {input.group_stride, step * input.row_stride, window_.run_stride, 1});
    trial_->observe(sample.reshape({-1, depth_}), static_cast<double>(stretch.rows * depth_ * columns));
  }
}

}  // namespace speechtok::ops
