#pragma once

#include <functional>
#include <utility>

#include "core/failure.h"

namespace speechtok {

/// While it lives, long work on this thread stops at its next `check_interrupt` once `abandoned` says so. It is
/// thread-local so that models and decoders need not pass a flag through every call.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<bool()> abandoned)
      : abandoned_(std::move(abandoned)), outer_(std::exchange(current_, this)) {}
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope() { current_ = outer_; }

  static bool interrupted() { return current_ != nullptr && current_->abandoned_(); }

 private:
  static inline thread_local InterruptScope* current_ = nullptr;
  std::function<bool()> abandoned_;
  InterruptScope* outer_;
};

inline void check_interrupt() {
  if (InterruptScope::interrupted()) throw Failure("ABORTED", "The work was aborted.");
}

}  // namespace speechtok
