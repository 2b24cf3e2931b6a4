#pragma once

#include <ATen/core/Tensor.h>

#include "core/weights.h"
#include "ops/activation.h"
#include "ops/factor.h"
#include "ops/layer_matrix.h"
#include "ops/norm.h"

namespace speechtok::ops {

/// input x weight^T + bias, in the target's precision.
class Linear {
 public:
  /// weight: [out, in]. bias: [out], or undefined.
  /// source: the norm that the input comes straight from, if one does. It tells int8 how large each channel is.
  Linear(const at::Tensor& weight, const at::Tensor& bias, const Target& target, const Norm* source = nullptr);
  explicit Linear(const Weights& weights, const Norm* source = nullptr)
      : Linear(weights.read("weight"), weights.read_optional("bias"), weights.target(), source) {}

  /// input: [rows, in]. Returns [rows, out], in the target's narrow type.
  at::Tensor operator()(const at::Tensor& input, Activation activation = Activation::kNone) const;
  /// The product plus `residual`, [rows, out], in float32.
  at::Tensor add_to(const at::Tensor& residual, const at::Tensor& input) const;
  /// A feed-forward block: the same as `next.add_to(residual, (*this)(input, activation))`.
  at::Tensor feed(const Linear& next, const at::Tensor& residual, const at::Tensor& input, Activation activation) const;

  int64_t out_width() const { return out_width_; }

 private:
  at::Tensor by_panels(const LayerMatrix& weights, const at::Tensor& input, Activation activation,
                       const at::Tensor& residual) const;
  at::Tensor by_split_factors(const at::Tensor& input) const;

  Target target_;
  int64_t in_width_;
  int64_t out_width_;
  std::optional<LayerMatrix> panels_;
  at::Tensor packed_;  // The weights as oneDNN packed them.
  Factor weight_;      // [out, in], where neither of those two is set.
  at::Tensor bias_;
};

}  // namespace speechtok::ops
