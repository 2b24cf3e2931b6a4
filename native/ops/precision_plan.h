#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/target.h"

namespace speechtok {

// Note [Plans]
// `--precision fast` gives each layer of a model its own precision, by measurement (engine/planner.h). The plan is
// stored with results, and later releases must follow it. So it does not know a layer by its place in our code, but by
// its shape and the signs of its first weights. A layer that it does not name runs in float32.

namespace ops {
class LayerTrials;
}

struct LayerPlan {
  Precision precision = Precision::kFp32;
  /// For int8, two numbers for each input. The first half is each one's spread, as a power of the square root of two.
  /// The second is its centre, in halves of that spread.
  std::vector<int8_t> calibration{};
};

using LayerPlans = std::map<std::string, LayerPlan>;

struct PrecisionPlan {
  /// The name that stands for the two products of every attention.
  static constexpr const char* kAttention = "attention";

  LayerPlans layers;
  /// Set only while a plan is being measured.
  std::shared_ptr<ops::LayerTrials> trials{};

  const LayerPlan& of(const std::string& name) const;
};

namespace ops {

/// matrices: contiguous [groups, columns, depth]. Stored plans hold these names, so they may never change.
std::string layer_name(const at::Tensor& matrices);

/// The target with the precision that a layer takes. run_length: how many of a row's inputs lie together in memory.
Target target_for_layer(const Target& target, const at::Tensor& matrices, int64_t run_length);

/// What is known of an input's channels beforehand. Each is [depth], or undefined.
struct Channels {
  at::Tensor centre;
  at::Tensor spread;

  static Channels of(const std::vector<int8_t>& calibration);
  std::vector<int8_t> calibration() const;
};

}  // namespace ops
}  // namespace speechtok
