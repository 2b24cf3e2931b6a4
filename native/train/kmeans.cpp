#include "train/kmeans.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <span>

#include "ops/code_sums.h"
#include "ops/linear.h"
#include "ops/memory_pool.h"
#include "ops/tuning.h"

namespace speechtok::train {
namespace {

/// Each starting centre is the best of so many candidates.
constexpr int64_t kTrials = 8;
/// The candidates for so many centres are drawn together, so that their distances make one large product.
constexpr int64_t kCentresPerRound = 16;
constexpr int64_t kFirstRowsPerCluster = 256;
constexpr int64_t kGrowth = 4;
constexpr int64_t kRun = 8;
/// A centre moves past the mean of its frames (Jancey, 1966), which takes fewer passes to a lower inertia.
constexpr double kOvershoot = 1.8;
/// The passes over a sample end when one lowers the inertia by less than this share.
constexpr double kLeastGain = 2e-4;

/// From frames to [rows, centres] of |centre|^2 - 2 frame . centre.
ops::Linear distances_to(const at::Tensor& centres, const Target& target) {
  return {centres * -2, centres.square().sum(1), target};
}

}  // namespace

// A frame that rounding gives to the wrong centre is nearly as close to both, so narrow products cost no inertia.
KMeans::KMeans(Frames& frames, KMeansPlan plan, c10::Device device)
    : frames_(&frames),
      plan_(plan),
      target_{device, Precision::kInt8},
      random_(plan.seed),
      offset_(at::zeros({frames.width()}, device)) {
  TORCH_CHECK(plan.clusters > 0 && plan.rows >= plan.clusters && plan.most_passes > 0, "an impossible k-means");
}

int64_t KMeans::seeding_rows() const {
  return std::min(plan_.rows, std::max<int64_t>(8 * plan_.clusters, 16384));
}

int64_t KMeans::block_rows() const {
  return std::max<int64_t>(288, ops::scratch_elements(target_.device) / 4 / std::max(frames_->width(), plan_.clusters));
}

int64_t KMeans::working_bytes() const {
  const int64_t seeding = 3 * seeding_rows() * kTrials * kCentresPerRound;
  const int64_t passing = 2 * block_rows() * (frames_->width() + plan_.clusters);
  return static_cast<int64_t>(sizeof(float)) * (std::max(seeding, passing) + 16 * plan_.clusters * frames_->width());
}

Sample KMeans::sample_of(int64_t rows, int64_t run) const {
  return {*frames_, plan_.rows, {rows, run, block_rows(), plan_.memory_bytes - working_bytes()}, offset_};
}

/// Draws indices with replacement, in proportion to the weights.
std::vector<int64_t> KMeans::draw(const at::Tensor& weights, int64_t count) {
  const auto sums = weights.cpu().cumsum(0, c10::kDouble);
  const std::span bounds(sums.const_data_ptr<double>(), sums.numel());
  std::vector<int64_t> drawn(count);
  for (int64_t& index : drawn) {
    const double point = static_cast<double>(random_() >> 11) * 0x1p-53 * bounds.back();
    index = std::min<int64_t>(std::ranges::upper_bound(bounds, point) - bounds.begin(), sums.numel() - 1);
  }
  return drawn;
}

void KMeans::seed_centres() {
  offset_ = sample_of(block_rows(), /*run=*/1).block(0).mean(0);
  Sample sample = sample_of(seeding_rows(), /*run=*/1);
  const auto over_sample = [&](const std::function<at::Tensor(const at::Tensor&)>& function) {
    std::vector<at::Tensor> parts(sample.blocks());
    for (int64_t index = 0; index < sample.blocks(); ++index) parts[index] = function(sample.block(index));
    return at::cat(parts, /*dim=*/-1);
  };
  const auto squares = over_sample([](const at::Tensor& block) { return block.square().sum(1); });
  // From each row to the nearest centre so far. At first, more than any distance.
  auto nearest = (squares.max() * 4).expand_as(squares);
  std::vector<at::Tensor> chosen;
  while (std::ssize(chosen) < plan_.clusters) {
    const int64_t count = std::min({kCentresPerRound, plan_.clusters - std::ssize(chosen), std::ssize(chosen) / 4 + 1});
    const auto candidates = sample.pick(draw(nearest, count * kTrials));
    const ops::Linear linear = distances_to(candidates, target_.in_16_bits());
    const auto distances = over_sample([&](const at::Tensor& block) { return linear(block).t(); }).add_(squares);
    for (int64_t first = 0; first < count * kTrials; first += kTrials) {
      const auto outcomes = distances.narrow(0, first, kTrials).clamp_min(0).minimum(nearest);
      const auto best = outcomes.sum(1, /*keepdim=*/false, c10::kDouble).argmin(0, /*keepdim=*/true);
      nearest = outcomes.index_select(0, best).squeeze(0);
      chosen.push_back(candidates.index_select(0, best + first));
    }
  }
  centres_ = at::cat(chosen);
}

void KMeans::pass(Sample& sample) {
  const ops::Linear distances = distances_to(centres_, target_);
  auto sums = centres_.new_zeros(centres_.sizes(), c10::kDouble);
  auto squares = sums.new_zeros({});
  counts_ = centres_.new_zeros({plan_.clusters}, c10::kLong);
  for (int64_t index = 0; index < sample.blocks(); ++index) {
    const auto block = sample.block(index);
    const auto codes = std::get<1>(distances(block).min(/*dim=*/1));
    sums += ops::sum_by_code(block, codes, plan_.clusters);
    counts_ += codes.bincount({}, plan_.clusters);
    if (!sample_squares_) squares += block.norm(2, {1}).to(c10::kDouble).square().sum();
  }
  if (!sample_squares_) sample_squares_ = squares.item<double>();
  const auto means = sums / counts_.clamp_min(1).unsqueeze(1);
  sample_rows_ = sample.rows();
  inertia_ = std::max(0.0, *sample_squares_ - (means * sums).sum().item<double>()) / static_cast<double>(sample_rows_);
  means_ = means.to(c10::kFloat);
  centres_ = centres_.lerp(means_, kOvershoot);

  // A centre that has lost all its frames starts again from one.
  const auto empty = counts_.eq(0).nonzero().flatten();
  if (empty.numel() == 0) return;
  std::vector<int64_t> rows(empty.numel());
  for (int64_t& row : rows) row = static_cast<int64_t>(random_() % sample_rows_);
  const auto fresh = sample.pick(rows);
  centres_.index_copy_(0, empty, fresh);
  means_.index_copy_(0, empty, fresh);
}

/// On all the frames, 8 bits are followed by 16: where clusters are tight and far apart, 8 can't tell neighbours apart.
void KMeans::move_on() {
  centres_ = means_;
  if (sample_rows_ < plan_.rows) {
    sample_.reset();
    sample_squares_.reset();
    passes_ = 0;
  } else {
    done_ = passes_ >= plan_.most_passes || target_.precision != Precision::kInt8;
    target_ = target_.in_16_bits();
  }
}

void KMeans::step() {
  if (!centres_.defined()) seed_centres();
  if (!sample_) {
    ops::drain_memory_pool();
    const int64_t rows = std::max(kFirstRowsPerCluster * plan_.clusters, kGrowth * sample_rows_);
    sample_ = sample_of(2 * rows > plan_.rows ? plan_.rows : rows, kRun);
  }
  const double before = inertia_;
  pass(*sample_);
  ++passes_;
  if (passes_ >= plan_.most_passes || (passes_ > 1 && before - inertia_ <= kLeastGain * before)) move_on();
}

}  // namespace speechtok::train
