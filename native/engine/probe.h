#pragma once

#include <span>
#include <vector>

#include "engine/model.h"

namespace speechtok {

/// Cuts of speech, and what a model makes of them in fp32 on the CPU. It measures how far the same model strays from
/// that on another device or in another precision.
class Probe {
 public:
  struct Deviation {
    /// The largest error of a cut's features, relative to their length. NaN if any is not finite.
    /// For a model that shows nothing but its tokens, it is the share of those that differ.
    double features = 0;
    /// The tokens that differ though their two nearest codes are not nearly tied.
    int64_t firm_tokens = 0;
  };

  /// Over all the cuts. Each is NaN if a result is not finite.
  struct Loss {
    /// The error of the features, relative to their length.
    double features = 0;
    /// The share of the tokens that differ, in all codebooks. It is 0 without a quantizer.
    double tokens = 0;
    /// The share to expect in much more speech of this kind.
    double expected_tokens = 0;
  };

  /// Two short cuts of unequal length, for a check of a device. speech: any length, at any rate.
  static std::vector<at::Tensor> two_cuts(std::span<const float> speech, const EncoderTraits& encoder);
  /// All of the speech, in cuts as long as utterances are. speech: at the model's rate.
  static std::vector<at::Tensor> utterances(std::span<const float> speech, const EncoderTraits& encoder);

  Probe(const Model& reference, std::vector<at::Tensor> cuts);

  /// Learns what `sensitivity` and `measure` need. Tokens that a relative error of `tie_margin` changes count as ties.
  void find_ties(const Model& reference, double tie_margin);

  /// The relative error of the reference's own features when its input is rounded another way.
  double sensitivity() const { return sensitivity_; }

  bool compares_tokens() const { return compares_tokens_; }

  /// Runs copies of the cuts in one batch of `batch_frames`, or of as many as the device has memory for.
  Deviation measure(const Model& model, int64_t batch_frames) const;

  /// Runs each cut once, through the encoder and on through the quantizer.
  Loss loss(const Model& model) const;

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
