#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>

#include "engine/batch.h"
#include "engine/replica.h"

namespace speechtok {

struct JobSource {
  /// Gives the most urgent job that is ready, or one of just that urgency. It returns null when there is none and
  /// `wait` is false, or at shutdown.
  std::function<std::unique_ptr<Job>(bool wait, std::optional<Urgency> only)> next;
  std::function<bool(Urgency)> has_ready;
};

// Note [Urgent work]
// Urgent jobs are planned first. But a full batch takes seconds on a CPU, so while urgent work keeps coming, the
// batches of less urgent work are kept small. The first of it after a quiet time interrupts the batch that is running,
// which is run again later. So that nothing starves, a long job gets a batch after every few that went to short calls.

/// A thread that feeds a replica, and the jobs that it has started. A job stays with its lane, so its chunks run in
/// order. A GPU has two: while one waits for its batch and replies, the other stages and launches the next behind it.
class Lane {
 public:
  Lane(Replica& replica, int64_t batch_frames, JobSource source, const std::atomic<bool>& stopping)
      : replica_(replica),
        full_batch_frames_(batch_frames),
        batch_frames_(batch_frames),
        source_(std::move(source)),
        stopping_(stopping) {}

  /// Returns at shutdown.
  void run();

 private:
  struct Plan {
    std::vector<BatchEntry> entries;
    int64_t chunks = 0;
    int64_t frames = 0;
  };

  bool take_job(bool wait, std::optional<Urgency> only = std::nullopt);
  /// Takes the urgent jobs that are ready, and puts them in front.
  void order_jobs();
  /// Whether work of this urgency has come lately.
  bool is_busy_with(Urgency urgency) const;
  int64_t most_frames(Urgency urgency) const;
  bool gives_way(Urgency urgency) const;
  Plan plan();
  void execute(Plan& batch, std::unique_lock<std::mutex> turn);
  void recover(const Plan& batch, const Error& error);

  Replica& replica_;
  const int64_t full_batch_frames_;
  int64_t batch_frames_;  // Lower for a while after memory ran out.
  int64_t batches_since_change_ = 0;
  JobSource source_;
  const std::atomic<bool>& stopping_;
  std::deque<std::unique_ptr<Job>> jobs_;
  std::array<std::optional<std::chrono::steady_clock::time_point>, 3> last_taken_;  // By urgency.
  int64_t short_batches_in_a_row_ = 0;
};

}  // namespace speechtok
