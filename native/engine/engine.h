#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/profile.h"
#include "engine/job.h"
#include "engine/model.h"
#include "engine/replica.h"
#include "engine/request.h"
#include "engine/self_check.h"

namespace speechtok {

struct EngineOptions {
  /// Each device gets one replica of the model, and all are fed from one queue.
  std::vector<std::string> devices;
  /// The number of threads for all the replicas together.
  int threads = 1;
  Chunking chunking;
  /// Runs on the replicas' threads.
  ModelLoader load;
  Precision precision = Precision::kFp32;
  std::shared_ptr<const PrecisionPlan> plan{};
  /// False runs plain ATen, as the original scripts do.
  bool tuned = true;
  SelfCheckOptions self_check{};
  /// Keeps CUDA usable for a later engine, though this one may run on the CPU.
  bool gpu_visible = false;
  /// Times the stages of the model, which makes a GPU wait after each.
  bool profiled = false;
};

/// Requests go to reader threads, which decode them a bounded way ahead, and then to the replicas, which run them in
/// batches. All of it happens on the engine's own threads. Each urgency has a queue of its own.
class Engine {
 public:
  /// Returns at once. `on_ready` is called on an engine thread when all replicas have loaded or one has failed.
  Engine(EngineOptions options, std::function<void(Outcome<ModelTraits>)> on_ready);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() { shut_down(); }

  void submit(Request request);
  const Profile& profile() const { return profile_; }
  /// The verdicts of the self-checks. Call this only once the engine is ready.
  const std::vector<Verdict>& verdicts() const { return verdicts_; }

  /// Abandons all work without replies, frees the models and joins the threads. Any thread but the engine's own may
  /// call it, any number of times.
  void shut_down();

 private:
  void run_replica(const std::string& device_name);
  void run_lane(Replica& replica);
  void report_loaded(const Outcome<ModelTraits>& outcome);
  int threads_per_replica() const;
  /// @param least The least urgent work that it takes.
  void run_reader(Urgency least);
  void read(const Request& request, const ModelTraits& traits);
  std::optional<Request> next_request(Urgency least);
  std::unique_ptr<Job> next_job(c10::Device device, bool wait, std::optional<Urgency> only);

  struct Queue {
    std::deque<Request> requests;
    std::deque<std::unique_ptr<Job>> ready;
    /// A lane reads this without the lock, to see whether something more urgent than its batch has come.
    std::atomic<int64_t> ready_frames = 0;
  };
  Queue& queue_of(Urgency urgency) { return queues_.at(static_cast<size_t>(urgency)); }

  EngineOptions options_;
  std::unique_ptr<SelfCheck> loader_;  // Kept after loading only for fp16.
  std::function<void(Outcome<ModelTraits>)> on_ready_;
  std::atomic<bool> stopping_ = false;
  Profile profile_;

  std::mutex mutex_;  // Guards everything down to the threads.
  std::condition_variable changed_;
  size_t replicas_loading_;
  std::optional<ModelTraits> traits_;  // Set once, when all replicas have loaded.
  std::vector<Verdict> verdicts_;
  int64_t read_ahead_frames_ = 0;
  std::array<Queue, 3> queues_;

  std::mutex joining_;
  std::vector<std::thread> threads_;
};

}  // namespace speechtok
