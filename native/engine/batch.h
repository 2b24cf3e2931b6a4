#pragma once

#include <vector>

#include "engine/job.h"
#include "engine/model.h"

namespace speechtok {

/// The next chunks of one job, and after `compute`, what came of them.
struct BatchEntry {
  Job* job;
  int64_t chunks;
  Output output;
  Continuation continuation;
};

/// Runs the entries through the model together and fills in their `output` and their `continuation`.
/// The jobs stay as they were, so that they can be tried again if it throws.
void compute(const Model& model, std::vector<BatchEntry>& batch);

}  // namespace speechtok
