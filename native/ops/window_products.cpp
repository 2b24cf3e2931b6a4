#include "ops/window_products.h"

#include "ops/tuning.h"

namespace speechtok::ops {

WindowProducts::WindowProducts(const at::Tensor& matrices, int64_t kernel, int64_t stride, int64_t dilation,
                               const Target& target)
    : target_(target),
      stride_(stride),
      dilation_(dilation),
      span_((kernel - 1) * dilation + 1),
      runs_(dilation == 1 ? 1 : kernel),
      phases_(divide_up(kernel / runs_, stride)),
      weights_(Factor::of(matrices.contiguous(), target).viewed([this](const at::Tensor& part) {
        return part.unflatten(2, {runs_, -1}).permute({0, 2, 3, 1});
      })) {}

at::Tensor WindowProducts::operator()(const at::Tensor& signal, int64_t count) const {
  const int64_t group_in = signal.size(2);
  const int64_t depth = weights_.high.size(2);
  const int64_t in_whole_phases = divide_up(count, phases_) * phases_;
  const int64_t computed = (in_whole_phases - 1) * stride_ + span_ <= signal.size(1) ? in_whole_phases : count;
  const Factor values = Factor::of(signal.flatten(1), target_);
  const auto out = signal.new_empty({computed, signal.size(0), weights_.high.size(3)}, result_type());
  for (int64_t group = 0; group < signal.size(0); ++group) {
    for (int64_t run = 0; run < runs_; ++run) {
      const Factor windows = values.viewed([&](const at::Tensor& part) {
        return part[group].slice(0, run * dilation_ * group_in).unfold(0, depth, stride_ * group_in);
      });
      const Factor weights = weights_.viewed([&](const at::Tensor& part) { return part[group][run]; });
      multiply_in_phases(out.select(1, group), windows, weights, /*adds=*/run > 0);
    }
  }
  return out.flatten(1).narrow(0, 0, count);
}

void WindowProducts::multiply_in_phases(const at::Tensor& out, const Factor& windows, const Factor& weights,
                                        bool adds) const {
  const auto multiply_rows = [&](int64_t first, int64_t phases, int64_t rows) {
    if (phases * rows == 0) return;
    const auto by_phase = [&](const at::Tensor& matrix) {
      return matrix.narrow(0, first, rows * phases).unflatten(0, {rows, phases}).transpose(0, 1);
    };
    const auto shared = [&](const at::Tensor& matrix) { return matrix.expand({phases, -1, -1}); };
    multiply(by_phase(out), windows.viewed(by_phase), weights.viewed(shared), adds);
  };
  const int64_t left_over = out.size(0) % phases_;
  multiply_rows(0, phases_, out.size(0) / phases_);
  multiply_rows(out.size(0) - left_over, left_over, /*rows=*/1);
}

}  // namespace speechtok::ops
