#pragma once

#include <functional>

#include "engine/probe.h"
#include "ops/precision_plan.h"

namespace speechtok {

struct MeasuredPlan {
  /// Empty if nothing narrower than float32 is good enough. On a GPU it is always empty.
  LayerPlans layers;
  /// Whether the loss is within the budget. On a GPU that tells whether the target's precision may be used.
  bool is_good = false;
  /// What these layers lose. If none is good enough, it is what the whole model loses in 16 bits.
  Probe::Loss loss;
  /// The shares of the layers' products in each precision.
  double in_int8 = 0;
  double in_int16 = 0;
};

/// Gives the speech that a plan is measured on, at a sample rate.
using SpeechReader = std::function<Buffer<float>(int)>;

/// Finds how much of a model can be narrowed while it keeps its tokens (see Note [Plans]). The result depends on the
/// weights and the speech, and never on a timing. `model` gets whichever form of the model was loaded last.
MeasuredPlan measure_plan(const ModelLoader& load, const Target& target, const SpeechReader& read_speech, Model& model);

}  // namespace speechtok
