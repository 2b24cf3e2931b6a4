#include "encoders/conv_front_end.h"

#include <algorithm>

#include "core/profile.h"
#include "ops/parallel.h"

namespace speechtok {

ConvFrontEnd::ConvFrontEnd(const Weights& weights, const Settings& settings)
    : target_(weights.target()), crop_multiple_(settings.integer("cropMultiple")) {
  const bool layer_norms = settings.text("convNorm") == "layer";
  for (const int64_t stride : settings.integers("convStrides")) {
    const auto layer = weights.scope("conv", convs_.size());
    const auto filters = layer.read("weight");
    auto bias = layer.read_optional("bias");
    if (convs_.empty() && !layer_norms) {
      time_norm_ = {filters.squeeze(1).to(c10::kDouble), layer.read("norm.weight").to(c10::kDouble),
                    layer.read("norm.bias").to(c10::kDouble)};
      bias.reset();  // The norm takes it away again, with the mean.
    }
    // The second has half of the arithmetic, and later layers average its rounding away.
    const Target own = convs_.size() == 1 ? target_ : target_.in_16_bits();
    convs_.emplace_back(filters, bias, ops::ConvShape{.stride = stride}, own);
    norms_.push_back(layer_norms ? ops::Norm::layer(layer.scope("norm")) : ops::Norm::none(target_));
    receptive_field_ += (convs_.back().span() - 1) * hop_;
    hop_ *= stride;
  }
}

// GroupNorm needs each channel's mean and variance over the whole chunk, which no tile sees. But a channel is a linear
// function w . x of the window x, so they are w . mean(x) and w' cov(x) w, and the windows are only ten samples wide.
ops::Norm ConvFrontEnd::first_norm(const at::Tensor& chunk) const {
  if (!time_norm_) return norms_.front();
  const auto& filters = time_norm_->filters;
  const auto windows = chunk.unfold(0, filters.size(1), convs_.front().shape().stride);
  auto sum = filters.new_zeros({windows.size(1)});
  auto products = sum.outer(sum);
  for (const auto& tile : windows.split(ops::divide_up(ops::scratch_elements(target_.device), 8 * windows.size(1)))) {
    const auto exact = tile.to(c10::kDouble);
    sum += exact.sum(0);
    products += exact.t().mm(exact);
  }
  const auto mean_window = sum / windows.size(0);
  const auto covariance = products / windows.size(0) - mean_window.outer(mean_window);
  const auto variance = (filters.mm(covariance) * filters).sum(1).clamp_min(0);
  const auto scale = time_norm_->scale * (variance + ops::Norm::kUsualEpsilon).rsqrt();
  const auto shift = time_norm_->shift - filters.mv(mean_window) * scale;
  return {scale.to(c10::kFloat), shift.to(c10::kFloat), std::nullopt, target_};
}

at::Tensor ConvFrontEnd::forward(const at::Tensor& samples, const ops::Norm& first_norm) const {
  auto frames = samples.unsqueeze(1);
  for (size_t layer = 0; layer < convs_.size(); ++layer) {
    frames = (layer == 0 ? first_norm : norms_[layer])(convs_[layer](frames), ops::Activation::kGelu);
  }
  return frames;
}

Packed ConvFrontEnd::operator()(const Packed& chunks) const {
  struct Tile {
    size_t chunk;
    int64_t first;
    int64_t frames;
  };
  const Stage stage("front end");
  const int64_t tile_frames = ops::front_end_tile_frames(target_.device);
  std::vector<Tile> tiles;
  std::vector<ops::Norm> first_norms;
  Packed output{{}, {0}};
  for (size_t chunk = 0; chunk < chunks.count(); ++chunk) {
    int64_t frames = (chunks.length(chunk) - receptive_field_) / hop_ + 1;
    frames -= frames % crop_multiple_;
    for (int64_t first = 0; first < frames; first += tile_frames) {
      tiles.push_back({chunk, first, std::min(tile_frames, frames - first)});
    }
    first_norms.push_back(first_norm(chunks.segment(chunk)));
    output.offsets.push_back(output.offsets.back() + frames);
  }
  output.rows = chunks.rows.new_empty({output.offsets.back(), width()});
  ops::for_each_tile(target_, std::ssize(tiles), [&](int64_t index) {
    const auto [chunk, first, frames] = tiles[index];
    const auto samples = chunks.segment(chunk).narrow(0, first * hop_, samples_for(frames));
    output.segment(chunk).narrow(0, first, frames).copy_(forward(samples, first_norms[chunk]));
  });
  return output;
}

}  // namespace speechtok
