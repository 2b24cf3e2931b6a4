#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>

#include "engine/batch.h"

namespace speechtok {

/// One copy of the model, and the jobs that it has started. A job stays with its replica, so its chunks run in order.
class Replica {
 public:
  /// Gives the next job that is ready. It returns null when there is none and `wait` is false, or at shutdown.
  using JobSource = std::function<std::unique_ptr<Job>(bool wait)>;

  Replica(Model model, int64_t batch_frames, JobSource next_job, const std::atomic<bool>& stopping)
      : model_(std::move(model)),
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

  Plan plan();
  void execute(Plan& batch);
  void recover(const Plan& batch, const Error& error);

  Model model_;
  const int64_t full_batch_frames_;
  int64_t batch_frames_;  // Lower for a while after memory ran out.
  int64_t batches_since_change_ = 0;
  JobSource next_job_;
  const std::atomic<bool>& stopping_;
  std::deque<std::unique_ptr<Job>> jobs_;
};

}  // namespace speechtok
