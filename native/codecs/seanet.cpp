#include "codecs/seanet.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <cmath>

namespace speechtok::seanet {
namespace {

ops::Conv1d read_phases(const Weights& weights, int64_t stride) {
  // [in, out, 2 * stride] to [stride * out, in, 2]. The earlier row meets the kernel's second half.
  const auto filters =
      weights.read_folded_weight().unflatten(2, {2, stride}).flip(2).permute({3, 1, 0, 2}).flatten(0, 1);
  return {filters, weights.read("bias").repeat(stride), {.pad_before = 1, .pad_after = 1}, weights.target()};
}

}  // namespace

Conv::Conv(const Weights& weights, const Settings& settings, int64_t stride, int64_t dilation)
    : conv_(weights.read_folded_weight(), weights.read("bias"), {.stride = stride, .dilation = dilation},
            weights.target()),
      reflects_(settings.text("padding") == "reflect") {
  const int64_t total = conv_.span() - stride;
  after_ = settings.flag("causal") ? 0 : total / 2;
  before_ = total - after_;
}

at::Tensor Conv::operator()(const at::Tensor& x, Activation activation, const at::Tensor& residual) const {
  return conv_(Packed::single(padded(x)), activation, residual).rows;
}

at::Tensor Conv::padded(const at::Tensor& x) const {
  const int64_t length = x.size(0);
  const int64_t stride = conv_.shape().stride;
  const int64_t after = after_ + ops::divide_up(length, stride) * stride - length;
  if (before_ == 0 && after == 0) return x;
  if (!reflects_) return at::cat({x.new_zeros({before_, x.size(1)}), x, x.new_zeros({after, x.size(1)})});
  // A clip too short to mirror is first made long enough with zeros, and as many rows are cut off the result.
  const int64_t lacking = std::max<int64_t>(0, std::max(before_, after) + 1 - length);
  const auto whole = lacking == 0 ? x : at::constant_pad_nd(x, {0, 0, 0, lacking});
  const auto mirrored =
      at::cat({whole.narrow(0, 1, before_).flip(0), whole, whole.narrow(0, whole.size(0) - 1 - after, after).flip(0)});
  return mirrored.narrow(0, 0, before_ + length + after);
}

Upsample::Upsample(const Weights& weights, const Settings& settings, int64_t stride)
    : stride_(stride),
      trim_before_(stride - (settings.flag("causal") ? static_cast<int64_t>(std::ceil(static_cast<double>(stride) *
                                                                                      settings.number("trimRight")))
                                                     : stride / 2)),
      phases_(read_phases(weights, stride)) {}

at::Tensor Upsample::operator()(const at::Tensor& x) const {
  return phases_(x).reshape({(x.size(0) + 1) * stride_, -1}).narrow(0, trim_before_, x.size(0) * stride_);
}

Units::Units(const Weights& stage, const Settings& settings) : pointwise_(ops::Norm::none(stage.target())) {
  for (const int64_t dilation : settings.integers("dilations")) {
    const auto unit = stage.scope("units", units_.size());
    units_.push_back(
        {Conv(unit.scope("narrow"), settings, /*stride=*/1, dilation), Conv(unit.scope("widen"), settings),
         unit.has("shortcut.bias") ? std::make_optional<Conv>(unit.scope("shortcut"), settings) : std::nullopt});
  }
}

at::Tensor Units::operator()(at::Tensor x) const {
  for (const Unit& unit : units_) {
    const auto hidden = unit.narrow(pointwise_(x, Activation::kElu), Activation::kElu);
    x = unit.widen(hidden, &unit == &units_.back() ? Activation::kElu : Activation::kNone,
                   unit.shortcut ? (*unit.shortcut)(x) : x);
  }
  return x;
}

int64_t Units::reach() const {
  int64_t rows = 0;
  for (const Unit& unit : units_) rows += unit.narrow.reach();
  return rows;
}

}  // namespace speechtok::seanet
