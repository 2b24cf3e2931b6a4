#pragma once

#include <vector>

#include "programs/graph.h"

namespace speechtok::programs {

/// What a graph's steps change in place. Most such writes, as in `x += y`, go to memory that nothing looks at again
/// but through the write's own result. The others are called visible here.
class Writes {
 public:
  /// The graph's steps must be bound.
  explicit Writes(const Graph& graph);

  /// Whether any step may write to this slot's memory.
  bool may_change(size_t slot) const { return changed_[owners_[slot]]; }
  bool may_change_visibly(size_t slot) const { return changed_visibly_[owners_[slot]]; }

 private:
  std::vector<size_t> owners_;  // Slots that may share memory have the same owner, which is the first of them.
  std::vector<bool> changed_;   // These two go by the owner.
  std::vector<bool> changed_visibly_;
};

/// For each slot, the place of the last step that reads it, or else of the one that makes it. The graph's result is
/// read one place past the end.
std::vector<size_t> last_uses(const Graph& graph);

}  // namespace speechtok::programs
