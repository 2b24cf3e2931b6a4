#pragma once

#include <algorithm>
#include <optional>

#include "ops/snake.h"

namespace speechtok::ops {

/// A convolution along time with one filter for each channel, channels last, in float32. Each segment is padded with
/// zeros on its own, and keeps its length.
class DepthwiseConv final : public RowOp {
 public:
  /// Activations on either side of the filter.
  struct Snakes {
    Snake before;
    Snake after;
  };

  /// weight: [channels, 1, kernel]. bias: [channels], or undefined. pad_before: kernel - 1 makes it causal.
  DepthwiseConv(const at::Tensor& weight, const at::Tensor& bias, int64_t pad_before, const Target& target,
                int64_t dilation = 1, std::optional<Snakes> snakes = {});

  int64_t reach() const override { return std::max(pad_before_, padding() - pad_before_); }
  int64_t width() const { return bias_.numel(); }

 private:
  at::Tensor plain(const Packed& input) const override;
  void fill(const RowRange& range, float* output) const override;
  /// The zeros on both sides of a segment together.
  int64_t padding() const { return (taps_ - 1) * dilation_; }

  int64_t taps_;
  int64_t dilation_;
  int64_t pad_before_;
  at::Tensor filters_;  // Tuned: [kernel, channels]. Plain: as given.
  at::Tensor bias_;
  std::optional<Snakes> snakes_;
};

}  // namespace speechtok::ops
