#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>

#include "engine/batch.h"
#include "engine/replica.h"

namespace speechtok {

/// A thread that feeds a replica, and the jobs that it has started. A job stays with its lane, so its chunks run in
/// order. A GPU has two: while one waits for its batch and replies, the other stages and launches the next behind it.
class Lane {
 public:
  /// Gives the next job that is ready. It returns null when there is none and `wait` is false, or at shutdown.
  using JobSource = std::function<std::unique_ptr<Job>(bool wait)>;

  Lane(Replica& replica, int64_t batch_frames, JobSource next_job, const std::atomic<bool>& stopping)
      : replica_(replica),
        full_batch_frames_(batch_frames),
        batch_frames_(batch_frames),
        next_job_(std::move(next_job)),
        stopping_(stopping) {}

  /// Returns at shutdown.
  void run();

 private:
  struct Plan {
    std::vector<BatchEntry> entries;
    int64_t chunks = 0;
    int64_t frames = 0;
  };

  bool take_job(bool wait);
  Plan plan();
  void execute(Plan& batch, std::unique_lock<std::mutex> turn);
  void recover(const Plan& batch, const Error& error);

  Replica& replica_;
  const int64_t full_batch_frames_;
  int64_t batch_frames_;  // Lower for a while after memory ran out.
  int64_t batches_since_change_ = 0;
  JobSource next_job_;
  const std::atomic<bool>& stopping_;
  std::deque<std::unique_ptr<Job>> jobs_;
};

}  // namespace speechtok
