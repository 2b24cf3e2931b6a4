#include "layers/residual_vq.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/profile.h"

namespace speechtok {
namespace {

std::optional<ops::Linear> read_projection(const Weights& weights) {
  if (!weights.has("bias")) return std::nullopt;
  return ops::Linear(weights.read_folded_weight().squeeze(2), weights.read("bias"), weights.target());
}

/// Adds up `entries(stage, codes of that stage as [rows, 1])` over the stages, but not in the rows whose code is -1.
template <typename Entries>
at::Tensor sum_over_stages(const at::Tensor& codes, const Entries& entries) {
  at::Tensor sum;
  for (int64_t stage = 0; stage < codes.size(1); ++stage) {
    const auto own = codes.narrow(/*dim=*/1, stage, 1);
    const auto term = entries(stage, own).masked_fill(own.lt(0), 0);
    sum = sum.defined() ? sum + term : term;
  }
  return sum;
}

}  // namespace

std::vector<at::Tensor> read_codebooks(const Weights& weights) {
  std::vector<at::Tensor> codebooks;
  const auto next = [&] { return "codebook." + std::to_string(codebooks.size()); };
  while (weights.has(next())) codebooks.push_back(weights.read(next()));
  return codebooks;
}

at::Tensor unit_rows(const at::Tensor& rows) {
  const auto lengths = rows.square().sum(/*dim=*/1, /*keepdim=*/true).sqrt().clamp_min(1e-12);
  // An overflow must show as NaN. Dividing by infinity would give a plausible zero.
  return rows / lengths + lengths * 0;
}

at::Tensor sum_of_entries(const std::vector<at::Tensor>& codebooks, const at::Tensor& codes) {
  return sum_over_stages(codes, [&](int64_t stage, const at::Tensor& own) {
    return codebooks.at(stage).index_select(0, own.squeeze(1).clamp_min(0));
  });
}

Packed CodebookQuantizer::quantize(const Packed& frames) const {
  const Packed projected = [&] {
    const Stage stage("quantizer network");
    return project(frames);
  }();
  return projected.with(search_(projected.rows));
}

ProjectedQuantizer::ProjectedStage::ProjectedStage(const Weights& weights)
    : narrow(read_projection(weights.scope("narrow"))),
      widen(read_projection(weights.scope("widen"))),
      codebook(weights.read("codebook")),
      search({unit_rows(codebook)}, weights.target()) {}

at::Tensor ProjectedQuantizer::ProjectedStage::look_up(const at::Tensor& codes) const {
  const auto chosen = codebook.index_select(0, codes.squeeze(1).clamp_min(0));
  return widen ? (*widen)(chosen) : chosen;
}

ProjectedQuantizer::ProjectedQuantizer(const Weights& weights, std::vector<int64_t> strides)
    : strides_(std::move(strides)) {
  const auto next = [&] { return weights.in_float32().scope("stages", stages_.size()); };
  while (next().has("codebook")) stages_.emplace_back(next());
  TORCH_CHECK(!stages_.empty(), "there is no codebook");
  for (const int64_t stride : strides_) group_ = std::lcm(group_, stride);
}

QuantizerTraits ProjectedQuantizer::traits() const {
  return {std::ssize(stages_), stages_.front().codebook.size(0), {.group = group_}, strides_};
}

int64_t ProjectedQuantizer::input_width() const {
  const ProjectedStage& first = stages_.front();
  return first.widen ? first.widen->out_width() : first.codebook.size(1);
}

Packed ProjectedQuantizer::quantize(const Packed& frames) const {
  if (std::ranges::any_of(frames.offsets, [this](int64_t offset) { return offset % group_ != 0; })) {
    throw Failure("MODEL_MISMATCH", "This codec takes frames in whole groups of ", group_,
                  ". Give it all the features of a clip, as its encoder makes them.");
  }
  at::Tensor remainder = frames.rows;
  std::vector<at::Tensor> codes;
  for (const ProjectedStage& stage : stages_) {
    const int64_t stride = strides_.empty() ? 1 : strides_.at(codes.size());
    const auto pooled = stride == 1 ? remainder : remainder.unflatten(0, {-1, stride}).mean(/*dim=*/1);
    const auto own = stage.search(unit_rows(stage.narrow ? (*stage.narrow)(pooled) : pooled));
    codes.push_back(own.expand({-1, stride}).reshape({-1, 1}));
    if (codes.size() == stages_.size()) break;
    remainder = (remainder.unflatten(0, {-1, stride}) - stage.look_up(own).unsqueeze(1)).flatten(0, 1);
  }
  return frames.with(at::cat(codes, /*dim=*/1));
}

at::Tensor ProjectedQuantizer::vectors(const at::Tensor& tokens) const {
  return sum_over_stages(tokens, [&](int64_t stage, const at::Tensor& own) { return stages_.at(stage).look_up(own); });
}

}  // namespace speechtok
