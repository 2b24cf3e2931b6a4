#pragma once

#include <ATen/TensorOperators.h>

#include <optional>
#include <random>

#include "core/target.h"
#include "train/sample.h"

namespace speechtok::train {

struct KMeansPlan {
  int64_t clusters;
  int64_t rows;  // The frames to fit on, from the first.
  uint64_t seed;
  int64_t most_passes;  // Over each sample.
  /// The memory budget. What the work does not need caches frames, which never changes the result.
  int64_t memory_bytes;
};

/// Greedy k-means++ (Arthur and Vassilvitskii, 2007), then Lloyd's passes over a sample that grows to all the frames.
class KMeans {
 public:
  KMeans(Frames& frames, KMeansPlan plan, c10::Device device);

  /// One pass. The first call also chooses the start.
  void step();
  bool done() const { return done_; }

  /// [clusters, width]
  at::Tensor centres() const { return means_ + offset_; }
  /// These three are of the last pass: each centre's frames, their mean squared distance from it, and their number.
  const at::Tensor& counts() const { return counts_; }
  double inertia() const { return inertia_; }
  int64_t sample_rows() const { return sample_rows_; }

  /// The memory that the work needs when no frames are cached.
  int64_t working_bytes() const;

 private:
  int64_t seeding_rows() const;
  int64_t block_rows() const;
  Sample sample_of(int64_t rows, int64_t run) const;
  std::vector<int64_t> draw(const at::Tensor& weights, int64_t count);
  void seed_centres();
  void pass(Sample& sample);
  void move_on();

  Frames* frames_;
  KMeansPlan plan_;
  Target target_;
  std::mt19937_64 random_;
  at::Tensor offset_;   // Near the frames' mean. All else is relative to it, which spares float32's digits.
  at::Tensor centres_;  // Where the next pass assigns from.
  at::Tensor means_;
  at::Tensor counts_;
  std::optional<Sample> sample_;
  std::optional<double> sample_squares_;
  int64_t sample_rows_ = 0;
  int64_t passes_ = 0;
  double inertia_ = 0;
  bool done_ = false;
};

}  // namespace speechtok::train
