#include "train/sample.h"

#include <algorithm>
#include <utility>

#include "ops/tuning.h"

namespace speechtok::train {

Sample::Sample(Frames& frames, int64_t total_rows, Shape shape, at::Tensor offset)
    : frames_(&frames),
      total_rows_(total_rows),
      run_(shape.rows >= total_rows ? 1 : shape.run),
      runs_(std::min(shape.rows, total_rows) / run_),
      block_runs_(ops::divide_up(shape.block_rows, run_)),
      offset_(std::move(offset)) {
  const int64_t block_bytes = block_runs_ * run_ * static_cast<int64_t>(offset_.nbytes());
  cache_.resize(std::clamp<int64_t>(shape.cache_bytes / block_bytes, 0, blocks()));
}

int64_t Sample::blocks() const {
  return ops::divide_up(runs_, block_runs_);
}

at::Tensor Sample::block(int64_t index) {
  const bool is_kept = index < std::ssize(cache_);
  if (is_kept && cache_[index].defined()) return cache_[index];
  const int64_t first = index * block_runs_;
  const int64_t count = std::min(block_runs_, runs_ - first);
  std::vector<int64_t> starts(rows() == total_rows_ ? 1 : count);
  for (int64_t run = 0; run < std::ssize(starts); ++run) starts[run] = start_of(first + run);
  auto block = read(starts, count * run_ / std::ssize(starts));
  if (is_kept) cache_[index] = block;
  return block;
}

at::Tensor Sample::pick(const std::vector<int64_t>& rows) {
  std::vector<int64_t> places(rows.size());
  std::ranges::transform(rows, places.begin(), [&](int64_t row) { return start_of(row / run_) + row % run_; });
  return read(places, /*length=*/1);
}

int64_t Sample::start_of(int64_t run) const {
  return static_cast<int64_t>(static_cast<__int128_t>(run) * total_rows_ / runs_);
}

at::Tensor Sample::read(const std::vector<int64_t>& firsts, int64_t length) {
  return frames_->read(firsts, length).to(offset_.device()).sub_(offset_);
}

}  // namespace speechtok::train
