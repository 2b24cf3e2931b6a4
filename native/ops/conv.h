#pragma once

#include <ATen/core/Tensor.h>

#include "core/packed.h"
#include "core/weights.h"
#include "ops/activation.h"
#include "ops/layer_matrix.h"
#include "ops/row_op.h"
#include "ops/tuning.h"
#include "ops/window_products.h"

namespace speechtok::ops {

struct ConvShape {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t groups = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

/// A convolution along time, channels last. Each segment is padded with zeros on its own.
class Conv1d {
 public:
  /// weight: [out, in / groups, kernel]. bias: [out], or undefined.
  Conv1d(const at::Tensor& weight, at::Tensor bias, ConvShape shape, const Target& target);

  /// input: [time, in] per segment. Returns [output_length(time), out] per segment.
  /// residual: [rows, out], added before the activation; or undefined.
  Packed operator()(const Packed& input, Activation activation = Activation::kNone,
                    const at::Tensor& residual = {}) const {
    return run(nullptr, input, activation, residual);
  }
  /// The same, on the output of `before`. See Note [Fused rows].
  Packed after(const RowOp& before, const Packed& input, Activation activation = Activation::kNone,
               const at::Tensor& residual = {}) const {
    return run(&before, input, activation, residual);
  }
  at::Tensor operator()(const at::Tensor& segment) const { return (*this)(Packed::single(segment)).rows; }

  int64_t output_length(int64_t length) const;
  /// The input frames from the first tap to the last.
  int64_t span() const { return (kernel_ - 1) * shape_.dilation + 1; }
  const ConvShape& shape() const { return shape_; }
  int64_t in_width() const { return group_in_ * shape_.groups; }
  int64_t out_width() const { return group_out_ * shape_.groups; }

 private:
  /// The segments as one long signal, each padded, and each starting on a multiple of the stride.
  struct Signal {
    at::Tensor rows;  // [groups, time, in / groups]
    std::vector<int64_t> starts;
  };

  Packed run(const RowOp* before, const Packed& input, Activation activation, const at::Tensor& residual) const;
  /// spare_rows: zeros to put at the end, if the segments are copied anyway.
  Signal lay_out(const Packed& input, int64_t spare_rows = 0) const;
  /// In these four, `output` has its offsets already.
  at::Tensor plain(const Packed& input, const Packed& output) const;
  at::Tensor by_windows(const WindowProducts& products, const Packed& input, const Packed& output) const;
  void by_panels(const LayerMatrix& weights, const Signal& signal, const Packed& output, Activation activation,
                 const at::Tensor& residual) const;
  /// Pads and multiplies a block of rows at a time, while it is in the cache.
  void by_blocks(const LayerMatrix& weights, const RowOp* before, const Packed& input, const Packed& output,
                 Activation activation, const at::Tensor& residual) const;

  ConvShape shape_;
  int64_t kernel_;
  int64_t group_in_;
  int64_t group_out_;
  // One of these three holds the weights.
  std::optional<LayerMatrix> panels_;
  std::optional<WindowProducts> windows_;
  at::Tensor weight_;  // [groups, kernel * group_in, group_out]
  at::Tensor bias_;
};

}  // namespace speechtok::ops
