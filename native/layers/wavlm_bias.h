#pragma once

#include "core/weights.h"

namespace speechtok {

/// WavLM's bias per head for each distance between query and key. All blocks share it.
class DistanceBuckets {
 public:
  DistanceBuckets(const Weights& weights, int64_t max_distance)
      : embedding_(weights.read("relative_bias")), max_distance_(max_distance) {}

  /// Returns the table of an ops::RelativeBias for segments of up to `length` frames.
  at::Tensor table(int64_t length) const;

 private:
  at::Tensor embedding_;  // [buckets, heads]
  int64_t max_distance_;
};

/// How much of that bias one block gives each query frame.
class BiasGate {
 public:
  explicit BiasGate(const Weights& block);

  /// frames: [rows, width], the attention's input. Returns [rows, heads].
  at::Tensor operator()(const at::Tensor& frames) const;

 private:
  at::Tensor weight_;  // [2, head width]
  at::Tensor bias_;    // [2]
  at::Tensor scale_;   // [heads]
};

}  // namespace speechtok
