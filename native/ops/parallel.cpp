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

void for_each_tile(const Target& target, int64_t count, const std::function<void(int64_t)>& tile) {
  const auto interruptible = [&](int64_t index) {
    check_interrupt();
    tile(index);
  };
  if (kernels_for(target) != nullptr && count >= int64_t{2} * at::get_num_threads()) {
    parallel_tasks(count, interruptible);
  } else {
    for (int64_t index = 0; index < count; ++index) interruptible(index);
  }
}

}  // namespace speechtok::ops
