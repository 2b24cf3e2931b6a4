#pragma once

#include <c10/core/Event.h>

#include <functional>
#include <vector>

#include "engine/job.h"
#include "engine/model.h"

namespace speechtok {

/// The next chunks of one job, and after `launch`, what came of them.
struct BatchEntry {
  Job* job;
  int64_t chunks;
  Output output;
  Continuation continuation;
};

/// Runs the entries through the model together and fills in their `output` and their `continuation`. On a GPU it
/// returns before the work is done, and an output may be read only once the event has been waited for.
/// The jobs stay as they were, so that they can be tried again if it throws.
[[nodiscard]] c10::Event launch(const Model& model, std::vector<BatchEntry>& batch);

/// Runs whole inputs as one batch, on the calling thread. `adjust` may change each once the encoder has prepared it.
std::vector<Output> compute_whole(const Model& model, Task task, const std::vector<at::Tensor>& inputs,
                                  const std::function<void(Buffer<float>&)>& adjust = {});

}  // namespace speechtok
