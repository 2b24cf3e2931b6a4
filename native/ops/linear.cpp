#include "ops/linear.h"

#include <ATen/ops/linear.h>

#include "core/interrupt.h"
#include "core/profile.h"
#include "ops/onednn.h"
#include "ops/tuning.h"

namespace speechtok::ops {

Linear::Linear(const at::Tensor& weight, const at::Tensor& bias, const Target& target, const Norm* source)
    : in_width_(weight.size(1)), out_width_(weight.size(0)), bias_(bias) {
  const Target own = target_for_depth(target, in_width_);
  if (prefers_onednn(own)) {
    weight_ = onednn::pack(weight.contiguous());
  } else if (const simd::Multiplier* format = format_for(own)) {
    const auto channels =
        source == nullptr ? PanelMatrix::Channels{} : PanelMatrix::Channels{source->shift(), source->scale()};
    panels_.emplace(weight.unsqueeze(0), bias, in_width_, *kernels_for(own), *format, channels);
  } else {
    weight_ = weight.to(own.plain_type());
    if (bias.defined()) bias_ = bias.to(own.plain_type());
  }
}

at::Tensor Linear::operator()(const at::Tensor& input, Activation activation) const {
  check_interrupt();
  const Stage stage("linear layers");
  if (!panels_ && !weight_.is_mkldnn()) {
    return activate(at::linear(input.to(weight_.scalar_type()), weight_, bias_), activation).to(c10::kFloat);
  }
  return panels_ ? by_panels(*panels_, input, activation, {}) : onednn::linear(input, weight_, bias_, activation);
}

at::Tensor Linear::add_to(const at::Tensor& residual, const at::Tensor& input) const {
  check_interrupt();
  const Stage stage("linear layers");
  if (panels_) return by_panels(*panels_, input, Activation::kNone, residual.contiguous());
  return weight_.is_mkldnn() ? onednn::linear_add(input, weight_, bias_, residual) : residual + (*this)(input);
}

at::Tensor Linear::by_panels(const PanelMatrix& weights, const at::Tensor& input, Activation activation,
                             const at::Tensor& residual) const {
  const auto rows = input.contiguous();
  auto output = rows.new_empty({rows.size(0), out_width_});
  TORCH_CHECK(rows.size(1) == in_width_ && (!residual.defined() || residual.sizes() == output.sizes()),
              "a product of mismatched shapes");
  const PanelMatrix::Rows left{
      .data = rows.const_data_ptr<float>(),
      .group_stride = 0,
      .row_stride = in_width_,
      .run_stride = 0,
      .stretches = {{0, 0, rows.size(0)}},
  };
  weights.multiply(left, output, activation, residual.defined() ? residual.const_data_ptr<float>() : nullptr);
  return output;
}

}  // namespace speechtok::ops
