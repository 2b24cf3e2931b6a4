#include "ops/norm.h"

#include <ATen/ops/addcmul.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/layer_norm.h>

#include <algorithm>

#include "core/profile.h"
#include "ops/parallel.h"

namespace speechtok::ops {

Norm::Norm(at::Tensor scale, at::Tensor shift, std::optional<double> epsilon, const Target& target)
    : scale_(std::move(scale)),
      shift_(std::move(shift)),
      narrow_type_(target.narrow_type()),
      epsilon_(epsilon),
      kernels_(kernels_for(target)) {
  if (!scale_.defined()) return;
  if (!shift_.defined()) shift_ = scale_.new_zeros(scale_.sizes());
  narrow_scale_ = scale_.to(narrow_type_);
  narrow_shift_ = shift_.to(narrow_type_);
}

at::Tensor Norm::operator()(const at::Tensor& input, Activation activation) const {
  const Stage stage("norms");
  if (kernels_ != nullptr) return tuned(input.contiguous(), activation);
  return activation == Activation::kNone ? plain(input) : activate(plain(input).to(narrow_type_), activation);
}

at::Tensor Norm::plain(const at::Tensor& input) const {
  const bool narrow = input.scalar_type() != c10::kFloat;
  const at::Tensor& scale = narrow ? narrow_scale_ : scale_;
  const at::Tensor& shift = narrow ? narrow_shift_ : shift_;
  if (epsilon_) return at::layer_norm(input, {input.size(1)}, scale, shift, *epsilon_);
  return scale.defined() ? at::addcmul(shift, input, scale) : input;
}

at::Tensor Norm::tuned(const at::Tensor& input, Activation activation) const {
  constexpr int64_t kRowsPerTask = 64;
  const int64_t rows = input.size(0);
  const int64_t width = input.size(1);
  TORCH_CHECK(!scale_.defined() || (scale_.numel() == width && shift_.numel() == width), "norm of another width");
  auto output = at::empty_like(input);
  parallel_tasks(divide_up(rows, kRowsPerTask), [&](int64_t task) {
    const int64_t first = task * kRowsPerTask;
    kernels_->normalize({
        .input = input.const_data_ptr<float>() + first * width,
        .output = output.mutable_data_ptr<float>() + first * width,
        .rows = std::min(kRowsPerTask, rows - first),
        .width = width,
        .standardize = epsilon_.has_value(),
        .epsilon = static_cast<float>(epsilon_.value_or(0)),
        .scale = scale_.defined() ? scale_.const_data_ptr<float>() : nullptr,
        .shift = scale_.defined() ? shift_.const_data_ptr<float>() : nullptr,
        .activation = activation,
    });
  });
  return output;
}

}  // namespace speechtok::ops
