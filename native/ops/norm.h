#pragma once

#include <ATen/core/Tensor.h>

#include <utility>

#include "core/weights.h"
#include "ops/activation.h"
#include "ops/tuning.h"

namespace speechtok::ops {

/// Works on each row alone: an optional standardisation, an optional scale and shift per channel, an activation.
class Norm {
 public:
  static constexpr double kUsualEpsilon = 1e-5;

  /// LayerNorm. It has no scale and shift where `weights` holds none.
  static Norm layer(const Weights& weights, double epsilon = kUsualEpsilon) {
    return {weights.read_optional("weight"), weights.read_optional("bias"), epsilon, weights.target()};
  }
  /// For a LayerNorm that only some models of a family have.
  static std::optional<Norm> optional_layer(const Weights& weights, double epsilon) {
    return weights.has("weight") ? std::optional(layer(weights, epsilon)) : std::nullopt;
  }
  /// scale, shift: [channels]. A shift needs a scale. Without `epsilon`, rows are not standardised: that is any norm
  /// whose statistics are known beforehand.
  Norm(at::Tensor scale, at::Tensor shift, std::optional<double> epsilon, const Target& target);
  static Norm none(const Target& target) { return {{}, {}, std::nullopt, target}; }

  /// input: [rows, channels]. The result keeps its type, but with an activation it is bound for a product, and narrow.
  at::Tensor operator()(const at::Tensor& input, Activation activation = Activation::kNone) const;

  const at::Tensor& scale() const { return scale_; }
  const at::Tensor& shift() const { return shift_; }

 private:
  at::Tensor plain(const at::Tensor& input) const;
  at::Tensor tuned(const at::Tensor& input, Activation activation) const;

  at::Tensor scale_;
  at::Tensor shift_;
  c10::ScalarType narrow_type_;
  at::Tensor narrow_scale_;  // CUDA takes these two only in the type of the input.
  at::Tensor narrow_shift_;
  std::optional<double> epsilon_;
  const simd::Kernels* kernels_;
};

}  // namespace speechtok::ops
