#pragma once

#include <cstdint>
#include <functional>

#include "core/target.h"

namespace speechtok::ops {

/// Runs `task(0)` to `task(count - 1)` on all threads, each taking the next as it comes free. Inside another such
/// loop it runs on the calling thread.
void parallel_tasks(int64_t count, const std::function<void(int64_t)>& task);

/// For tasks that have parallel loops of their own: one to a thread where there are enough, and otherwise in turn.
void parallel_if_enough(int64_t count, const std::function<void(int64_t)>& task);

/// The same for tiles that are made of ops. Where those are plain ATen, the tiles always run in turn.
void for_each_tile(const Target& target, int64_t count, const std::function<void(int64_t)>& tile);

}  // namespace speechtok::ops
