#include "ops/nearest_code.h"

#include <ATen/ops/stack.h>

#include <algorithm>
#include <utility>

#include "core/packed.h"
#include "core/profile.h"
#include "ops/parallel.h"
#include "ops/tuning.h"

namespace speechtok::ops {
namespace {

/// Where distances are measured from. Features share a large offset, and its square would take the digits that tell two
/// close codes apart. But early in RepCodec's training the unused codes are huge, and their mean would do that harm.
at::Tensor centre_of(const at::Tensor& codebook) {
  const auto mean = codebook.mean(0);
  const auto shortest = [](const at::Tensor& codes) { return codes.norm(2, {1}).min(); };
  return mean * shortest(codebook - mean).le(shortest(codebook) * 10);
}

}  // namespace

NearestCode::NearestCode(std::vector<at::Tensor> codebooks, const Target& target)
    : kernels_(kernels_for(target)), codebooks_(std::move(codebooks)) {
  TORCH_CHECK(!codebooks_.empty(), "there is no codebook");
  for (const auto& codebook : codebooks_) {
    TORCH_CHECK(codebook.dim() == 2 && codebook.numel() > 0, "a codebook must be [codes, width]");
    centres_.push_back(centre_of(codebook));
    const auto centred = codebook - centres_.back();
    const auto squared_norms = centred.to(c10::kDouble).square().sum(1).to(c10::kFloat);
    distances_.emplace_back(centred * -2, squared_norms, target.in_float32());
  }
}

at::Tensor NearestCode::operator()(const at::Tensor& frames) const {
  if (frames.size(0) == 0) return frames.new_empty({0, codebooks()}, c10::kInt);
  const Stage stage("code search");
  std::vector<at::Tensor> tiles;
  for (const auto& tile : frames.split(std::max<int64_t>(1, scratch_elements(frames.device()) / codebook_size()))) {
    tiles.push_back(search(tile));
  }
  return Packed::join(tiles).rows;
}

at::Tensor NearestCode::look_up(const at::Tensor& codes) const {
  const auto stages = codes.clamp_min(0).unbind(/*dim=*/1);
  auto sum = codebooks_.front().index_select(0, stages.front());
  for (size_t stage = 1; stage < stages.size(); ++stage) sum += codebooks_.at(stage).index_select(0, stages[stage]);
  return sum;
}

at::Tensor NearestCode::search(at::Tensor remainder) const {
  std::vector<at::Tensor> codes;
  for (size_t stage = 0; stage < codebooks_.size(); ++stage) {
    codes.push_back(nearest_in(distances_[stage](remainder - centres_[stage])));
    if (stage + 1 == codebooks_.size()) break;
    remainder = remainder - codebooks_[stage].index_select(0, codes.back().clamp_min(0));
  }
  return at::stack(codes, /*dim=*/1).to(c10::kInt);
}

at::Tensor NearestCode::nearest_in(const at::Tensor& distances) const {
  if (kernels_ == nullptr) {
    const auto [distance, nearest] = distances.min(/*dim=*/1);
    return nearest.masked_fill(distance.isfinite().logical_not(), kNoCode);
  }
  const auto rows = distances.contiguous();
  auto nearest = rows.new_empty({rows.size(0)}, c10::kLong);
  const int64_t codes = rows.size(1);
  const int64_t rows_per_task = divide_up(kCachedElements, codes);
  parallel_tasks(divide_up(rows.size(0), rows_per_task), [&](int64_t task) {
    for (int64_t row = task * rows_per_task; row < std::min(rows.size(0), (task + 1) * rows_per_task); ++row) {
      nearest.mutable_data_ptr<int64_t>()[row] =
          kernels_->find_least(rows.const_data_ptr<float>() + row * codes, codes);
    }
  });
  return nearest;
}

}  // namespace speechtok::ops
