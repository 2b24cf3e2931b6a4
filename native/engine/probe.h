#pragma once

#include <span>
#include <vector>

#include "engine/model.h"

namespace speechtok {

/// Two unequal cuts of speech, and what a model makes of them in fp32 on the CPU. It measures how far the same model
/// strays from that on another device or in another precision.
class Probe {
 public:
  struct Deviation {
    /// The largest error of a cut's features, relative to their length. NaN if any is not finite.
    /// For a model that shows nothing but its tokens, it is the share of those that differ.
    double features = 0;
    /// The tokens that differ though their two nearest codes are not nearly tied.
    int64_t firm_tokens = 0;
  };

  /// speech: any length, at any rate. tie_margin: tokens that a relative error of this size changes count as ties.
  Probe(const Model& reference, std::span<const float> speech, double tie_margin);

  /// The relative error of the reference's own features when its input is rounded another way.
  double sensitivity() const { return sensitivity_; }

  bool compares_tokens() const { return compares_tokens_; }

  /// Runs copies of the cuts in one batch of `batch_frames`, or of as many as the device has memory for.
  Deviation measure(const Model& model, int64_t batch_frames) const;

 private:
  Deviation measure_copies(const Model& model, int64_t copies) const;

  bool compares_tokens_;
  std::vector<at::Tensor> cuts_;
  std::vector<at::Tensor> features_;  // These three have one for each cut.
  std::vector<at::Tensor> tokens_;
  std::vector<at::Tensor> firm_;  // bool, of the tokens' shape
  double sensitivity_ = 0;
};

}  // namespace speechtok
