#include "ops/linear.h"

#include <ATen/ops/linear.h>

#include "core/interrupt.h"
#include "core/profile.h"
#include "ops/onednn.h"
#include "ops/tuning.h"

namespace speechtok::ops {
namespace {

PanelMatrix::Rows as_rows(const at::Tensor& dense) {
  return {dense.const_data_ptr<float>(), /*group_stride=*/0, dense.size(1), {{0, 0, dense.size(0)}}};
}

}  // namespace

Linear::Linear(const at::Tensor& weight, const at::Tensor& bias, const Target& target, const Norm* source)
    : target_(target_for_layer(target, weight.unsqueeze(0), weight.size(1))),
      in_width_(weight.size(1)),
      out_width_(weight.size(0)),
      bias_(bias) {
  if (prefers_onednn(target_)) {
    packed_ = onednn::pack(weight.contiguous());
  } else if (format_for(target_) != nullptr) {
    const auto channels = source == nullptr ? Channels{} : Channels{source->shift(), source->scale()};
    panels_.emplace(weight.unsqueeze(0), bias, LayerMatrix::Window{in_width_}, target_, channels);
  } else {
    weight_ = Factor::of(weight, target_);
    if (bias.defined()) bias_ = bias.to(target_.plain_type());
  }
}

at::Tensor Linear::operator()(const at::Tensor& input, Activation activation) const {
  check_interrupt();
  const Stage stage("linear layers");
  if (panels_) return by_panels(*panels_, input, activation, {});
  if (packed_.defined()) return onednn::linear(input, packed_, bias_, activation);
  if (target_.splits_factors()) return activate(by_split_factors(input), activation);
  // The activation is not fused into the product, because cuBLAS has only the tanh form of GELU.
  const auto product = at::linear(input.to(target_.plain_type()), weight_.high, bias_);
  return activate(product, activation).to(target_.narrow_type());
}

at::Tensor Linear::add_to(const at::Tensor& residual, const at::Tensor& input) const {
  check_interrupt();
  const Stage stage("linear layers");
  if (panels_) return by_panels(*panels_, input, Activation::kNone, residual.contiguous());
  if (packed_.defined()) return onednn::linear_add(input, packed_, bias_, residual);
  return residual.to(c10::kFloat) + (*this)(input);
}

at::Tensor Linear::feed(const Linear& next, const at::Tensor& residual, const at::Tensor& input,
                        Activation activation) const {
  const PanelMatrix* first = panels_ ? panels_->plain() : nullptr;
  const PanelMatrix* second = next.panels_ ? next.panels_->plain() : nullptr;
  if (first == nullptr || second == nullptr || !first->can_feed(*second, input.size(0))) {
    return next.add_to(residual, (*this)(input, activation));
  }
  check_interrupt();
  const Stage stage("linear layers");
  const auto rows = input.contiguous();
  const auto added = residual.contiguous();
  auto output = rows.new_empty({rows.size(0), next.out_width_});
  TORCH_CHECK(rows.size(1) == in_width_ && added.sizes() == output.sizes(), "a product of mismatched shapes");
  first->multiply_through(*second, as_rows(rows), output, activation, added.const_data_ptr<float>());
  return output;
}

at::Tensor Linear::by_split_factors(const at::Tensor& input) const {
  const auto output = input.new_empty({input.size(0), out_width_}, c10::kFloat);
  const auto transposed = [](const at::Tensor& part) { return part.t().unsqueeze(0); };
  multiply(output.unsqueeze(0), Factor::of(input.unsqueeze(0), target_), weight_.viewed(transposed), /*adds=*/false);
  return bias_.defined() ? output.add_(bias_) : output;
}

at::Tensor Linear::by_panels(const LayerMatrix& weights, const at::Tensor& input, Activation activation,
                             const at::Tensor& residual) const {
  const auto rows = input.contiguous();
  auto output = rows.new_empty({rows.size(0), out_width_});
  TORCH_CHECK(rows.size(1) == in_width_ && (!residual.defined() || residual.sizes() == output.sizes()),
              "a product of mismatched shapes");
  weights.multiply(as_rows(rows), output, activation, residual.defined() ? residual.const_data_ptr<float>() : nullptr);
  return output;
}

}  // namespace speechtok::ops
