#pragma once

#include <limits>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "ops/precision_plan.h"

namespace speechtok::ops {

/// What the planner and one layer share while a plan is measured.
class LayerTrial {
 public:
  /// The narrowest precision that would make the layer quicker.
  Precision narrowest = Precision::kInt16;
  /// Whether the layer takes its alternative just now.
  bool is_narrow = false;

  /// Takes some of the input rows of one call, as [rows, depth], and the number of products that the whole call has.
  void observe(const at::Tensor& sample, double products);
  double products() const { return products_; }
  Channels channels() const;

 private:
  std::mutex mutex_;
  double products_ = 0;
  double weight_ = std::numeric_limits<double>::min();  // Of all the rows so far.
  at::Tensor sums_;                                     // These two are float64 [depth].
  at::Tensor squares_;
};

/// A model is loaded with this in its plan in two ways. With no alternatives, its layers report their inputs. With
/// them, each layer holds its weights in both precisions, so that one load serves to try any mix.
class LayerTrials {
 public:
  LayerPlans alternatives;
  /// The layers add themselves as they are loaded.
  std::map<std::string, LayerTrial> layers;
};

}  // namespace speechtok::ops
