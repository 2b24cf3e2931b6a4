#include "layers/seanet.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace speechtok::seanet {

Conv::Padding::Padding(const Settings& settings, int64_t total)
    : reflects(settings.text("padding") == "reflect"),
      repeats_edges(settings.text("padding") == "replicate"),
      after(settings.flag("causal") ? 0 : total / 2),
      before(total - after) {}

Conv::Conv(const Weights& weights, const Settings& settings, int64_t stride, int64_t dilation)
    : Conv(weights.read_folded_weight(), weights, settings, stride, dilation) {}

Conv::Conv(const at::Tensor& weight, const Weights& weights, const Settings& settings, int64_t stride, int64_t dilation)
    : padding_(settings, (weight.size(2) - 1) * dilation + 1 - stride),
      conv_(weight, weights.read_optional("bias"),
            {.stride = stride,
             .dilation = dilation,
             .pad_before = padding_.is_zeros() ? padding_.before : 0,
             .pad_after = padding_.is_zeros() ? padding_.after + stride - 1 : 0},
            weights.target()),
      elu_(Activation::kElu, weights.target()) {}

Packed Conv::operator()(const Packed& x, Activation activation, const at::Tensor& residual) const {
  return conv_(padded(x), activation, residual);
}

Packed Conv::after_elu(const Packed& x, Activation activation) const {
  // The padding may come first, because the ELU of zero is zero.
  return conv_.after(elu_, padded(x), activation);
}

int64_t Conv::rows_after(int64_t length) const {
  const int64_t stride = conv_.shape().stride;
  return padding_.after + ops::divide_up(length, stride) * stride - length;
}

Packed Conv::margins(const Packed& x) const {
  std::vector<int64_t> offsets{0};
  std::vector<int64_t> sources;
  std::vector<int64_t> blanks;
  for (size_t clip = 0; clip < x.count(); ++clip) {
    const int64_t length = x.length(clip);
    const int64_t after = rows_after(length);
    // A clip too short to mirror is first made long enough with zeros.
    const int64_t last = std::max({length - 1, padding_.before, after});
    for (const auto& [first, end] : {std::pair<int64_t, int64_t>{-padding_.before, 0}, {length, length + after}}) {
      for (int64_t row = first; row < end; ++row) {
        const int64_t mirrored = row > last ? 2 * last - row : std::abs(row);
        if (padding_.reflects && mirrored >= length) blanks.push_back(std::ssize(sources));
        sources.push_back(x.offsets[clip] + std::clamp<int64_t>(padding_.reflects ? mirrored : row, 0, length - 1));
      }
      offsets.push_back(std::ssize(sources));
    }
  }
  const auto rows = x.rows.index_select(0, send_integers(x.rows.device(), sources));
  if (!blanks.empty()) rows.index_fill_(0, send_integers(x.rows.device(), blanks), 0);
  return {rows, offsets};
}

Packed Conv::padded(const Packed& x) const {
  if (padding_.is_zeros() || (conv_.span() == 1 && conv_.shape().stride == 1)) return x;
  const auto edges = margins(x).segments();
  std::vector<at::Tensor> parts;
  std::vector<int64_t> offsets{0};
  for (size_t clip = 0; clip < x.count(); ++clip) {
    parts.insert(parts.end(), {edges[2 * clip], x.segment(clip), edges[2 * clip + 1]});
    offsets.push_back(offsets.back() + padding_.before + x.length(clip) + rows_after(x.length(clip)));
  }
  return {at::cat(parts), offsets};
}

ops::TransposedConv read_upsampling(const Weights& weights, const Settings& settings, int64_t stride) {
  const auto share = static_cast<int64_t>(std::ceil(static_cast<double>(stride) * settings.number("trimRight")));
  const int64_t trim_after = settings.flag("causal") ? share : stride / 2;
  return {weights.read_folded_weight(), weights.read("bias"), stride - trim_after, trim_after, weights.target()};
}

Units::Units(const Weights& stage, const Settings& settings) {
  for (const int64_t dilation : settings.integers("dilations")) {
    const auto unit = stage.scope("units", units_.size());
    units_.push_back(
        {Conv(unit.scope("narrow"), settings, /*stride=*/1, dilation), Conv(unit.scope("widen"), settings),
         unit.has("shortcut.bias") ? std::make_optional<Conv>(unit.scope("shortcut"), settings) : std::nullopt});
  }
}

Packed Units::operator()(Packed x) const {
  for (const Unit& unit : units_) {
    const Packed hidden = unit.narrow.after_elu(x, Activation::kElu);
    x = unit.widen(hidden, &unit == &units_.back() ? Activation::kElu : Activation::kNone,
                   unit.shortcut ? (*unit.shortcut)(x).rows : x.rows);
  }
  return x;
}

int64_t Units::reach() const {
  int64_t rows = 0;
  for (const Unit& unit : units_) rows += unit.narrow.reach();
  return rows;
}

LocalNetwork samples_to_frames(const Weights& weights, const Settings& settings) {
  const Conv input(weights.scope("input"), settings);
  std::vector<std::pair<Units, Conv>> stages;
  int64_t hop = 1;
  int64_t reach_samples = input.reach();
  for (const int64_t stride : settings.integers("strides")) {
    const auto stage = weights.scope("stages", stages.size());
    const auto& [units, downsample] =
        stages.emplace_back(Units(stage, settings), Conv(stage.scope("resample"), settings, stride));
    reach_samples += (units.reach() + downsample.reach()) * hop;
    hop *= stride;
  }
  const auto forward = [input, stages](const Packed& samples) {
    Packed x = input(samples.with(samples.rows.unsqueeze(1)));
    for (const auto& [units, downsample] : stages) x = downsample(units(x));
    return x;
  };
  return {forward, hop, ops::divide_up(reach_samples, hop), stages.back().second.out_width()};
}

LocalNetwork frames_to_samples(const Weights& weights, const Settings& settings) {
  std::vector<std::pair<ops::TransposedConv, Units>> stages;
  int64_t hop = 1;
  int64_t reach_rows = 0;  // At the rate reached so far.
  for (const int64_t stride : settings.integers("strides")) {
    const auto stage = weights.scope("stages", stages.size());
    stages.emplace_back(read_upsampling(stage.scope("resample"), settings, stride), Units(stage, settings));
    reach_rows = (reach_rows + 1) * stride + stages.back().second.reach();
    hop *= stride;
  }
  const Conv output(weights.scope("output"), settings);
  const auto forward = [stages, output, hop](Packed x) {
    for (const auto& [upsample, units] : stages) x = units(upsample(x));
    return output(x).in_rows_of(hop);
  };
  return {forward, 1, ops::divide_up(reach_rows + output.reach(), hop), hop};
}

}  // namespace speechtok::seanet
