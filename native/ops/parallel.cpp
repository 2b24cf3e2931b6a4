#include "ops/parallel.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>

#include "core/interrupt.h"
#include "ops/tuning.h"

namespace speechtok::ops {

void parallel_tasks(int64_t count, const std::function<void(int64_t)>& task) {
  std::atomic<int64_t> next = 0;
  at::parallel_for(0, std::min<int64_t>(count, at::get_num_threads()), /*grain_size=*/1, [&](int64_t, int64_t) {
    try {
      for (int64_t index = next++; index < count; index = next++) task(index);
    } catch (...) {
      next = count;
      throw;
    }
  });
}

void parallel_if_enough(int64_t count, const std::function<void(int64_t)>& task) {
  // A thread that has no task left waits for the others' last ones, which must be a small share of the whole.
  const int64_t threads = at::get_num_threads();
  const int64_t side_by_side = count >= 8 * threads ? count : count / threads * threads;
  parallel_tasks(side_by_side, task);
  for (int64_t index = side_by_side; index < count; ++index) task(index);
}

void for_each_tile(const Target& target, int64_t count, const std::function<void(int64_t)>& tile) {
  const auto interruptible = [&](int64_t index) {
    check_interrupt();
    tile(index);
  };
  if (kernels_for(target) != nullptr && count >= int64_t{2} * at::get_num_threads()) {
    parallel_if_enough(count, interruptible);
  } else {
    for (int64_t index = 0; index < count; ++index) interruptible(index);
  }
}

}  // namespace speechtok::ops
