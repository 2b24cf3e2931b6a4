#include "engine/engine.h"

#include <c10/core/DeviceGuard.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <future>
#include <utility>

#include "core/interrupt.h"
#include "engine/device.h"
#include "engine/lane.h"
#include "ops/memory_pool.h"

namespace speechtok {
namespace {

/// A core decodes a hundred times faster than it encodes, so the CPU needs few readers. A GPU gets all the cores that
/// do not feed it, up to far more than its arithmetic can keep up with.
int reader_count(const EngineOptions& options) {
  if (options.devices.front() == "cpu") return 1 + options.threads / 32;
  const auto gpus = static_cast<int>(options.devices.size());
  return std::clamp(options.threads - gpus, 1, 32 * gpus);
}

bool can_do(const ModelTraits& model, Task task) {
  if (model.decoder) return task == Task::kDecode;
  return task == Task::kExtractFeatures || (model.quantizer && task != Task::kDecode);
}

void require_whole_frame(int64_t max_chunk, const EncoderTraits& encoder) {
  if (max_chunk != 0 && max_chunk < encoder.min_samples) {
    throw Failure("INVALID_ARGUMENT", "--max-chunk is ", max_chunk, " samples, but one frame takes ",
                  encoder.min_samples, ". It counts samples, not seconds; 0 takes each clip whole.");
  }
}

}  // namespace

Engine::Engine(EngineOptions options, std::function<void(Outcome<ModelTraits>)> on_ready)
    : options_(std::move(options)),
      loader_(std::make_unique<SelfCheck>(std::exchange(options_.load, nullptr), std::move(options_.self_check),
                                          options_.precision)),
      on_ready_(std::move(on_ready)),
      replicas_loading_(options_.devices.size()) {
  initialize_torch();
  try {
    for (const auto& device : options_.devices) threads_.emplace_back([this, device] { run_replica(device); });
    for (int reader = reader_count(options_); reader > 0; --reader)
      threads_.emplace_back([this] { run_reader(Urgency::kBulk); });
    // The others may be busy for seconds with a long recording each.
    threads_.emplace_back([this] { run_reader(Urgency::kShort); });
  } catch (...) {
    shut_down();
    throw;
  }
}

void Engine::submit(Request request) {
  std::unique_lock lock(mutex_);
  // A live piece needs no decoding, and so no reader.
  if (request.urgency == Urgency::kLive && traits_) {
    const ModelTraits& traits = *traits_;
    lock.unlock();
    return read(request, traits);
  }
  queue_of(request.urgency).requests.push_back(std::move(request));
  changed_.notify_all();
}

void Engine::shut_down() {
  const std::scoped_lock joining(joining_);
  if (threads_.empty()) return;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  for (auto& thread : threads_) thread.join();
  threads_.clear();
  for (Queue& queue : queues_) {
    queue.requests.clear();
    queue.ready.clear();
  }
  loader_.reset();
  ops::drain_memory_pool();
}

void Engine::run_replica(const std::string& device_name) {
  const c10::NoGradGuard no_gradients;
  c10::OptionalDeviceGuard current_device;
  std::unique_ptr<Replica> replica;
  std::future<void> second_lane;
  try {
    const InterruptScope scope([this] { return stopping_.load(); });
    if (options_.gpu_visible) load_cuda_library();
    const Target target{open_device(device_name), options_.precision, options_.tuned, options_.plan};
    require_precision(target);
    prepare_compute_thread(threads_per_replica());
    current_device.reset_device(target.device);
    replica =
        std::make_unique<Replica>(loader_->load(target), [this, target] { return loader_->load(target.in_float32()); });
    require_whole_frame(options_.chunking.max_chunk, replica->model().traits().encoder);
    if (target.device.is_cuda()) second_lane = std::async(std::launch::async, [&] { run_lane(*replica); });
  } catch (...) {
    Error error = Error::current();
    if (error.code == "OUT_OF_MEMORY") {
      error.message = "The device " + device_name + " ran out of memory before the model was ready. " +
                      "Free some, or choose another --device.";
    }
    report_loaded(error);
    return;
  }
  const ModelTraits traits = replica->model().traits();
  report_loaded(traits);
  run_lane(*replica);
  if (second_lane.valid()) second_lane.wait();
  replica.reset();
  release_cached_memory(traits.target.device);
}

void Engine::run_lane(Replica& replica) {
  const ModelTraits traits = replica.model().traits();
  const c10::NoGradGuard no_gradients;
  const c10::DeviceGuard current_device(traits.target.device);
  prepare_compute_thread(threads_per_replica());
  if (options_.profiled) profile_.attach(traits.target.device);
  const JobSource source{
      [&](bool wait, std::optional<Urgency> only) { return next_job(traits.target.device, wait, only); },
      [this](Urgency urgency) { return queue_of(urgency).ready_frames > 0; }};
  Lane(replica, traits.batch_frames(threads_per_replica()), source, stopping_).run();
}

void Engine::report_loaded(const Outcome<ModelTraits>& outcome) {
  std::unique_lock lock(mutex_);
  if (const auto* traits = std::get_if<ModelTraits>(&outcome)) {
    read_ahead_frames_ += 2 * traits->batch_frames(threads_per_replica());
    if (--replicas_loading_ > 0) return;
    verdicts_ = loader_->verdicts();
    // It holds the inflated tensors of a compressed checkpoint.
    if (options_.precision != Precision::kFp16) loader_.reset();
    traits_ = *traits;
    changed_.notify_all();
  }
  const auto on_ready = std::exchange(on_ready_, nullptr);
  lock.unlock();
  if (on_ready) on_ready(outcome);
}

int Engine::threads_per_replica() const {
  return std::max(1, options_.threads / static_cast<int>(options_.devices.size()));
}

void Engine::run_reader(Urgency least) {
  prepare_compute_thread(/*threads=*/1);
  while (auto request = next_request(least)) {
    if (traits_) read(*request, *traits_);
  }
}

void Engine::read(const Request& request, const ModelTraits& traits) {
  std::unique_ptr<Job> job;
  try {
    const InterruptScope scope([&] { return stopping_ || *request.cancelled; });
    check_interrupt();
    TORCH_CHECK(can_do(traits, request.task), "the model lacks a part that this task needs");
    job = std::make_unique<Job>(request, traits, options_.chunking);
  } catch (...) {
    request.reply(Error::current());
    return;
  }
  const std::scoped_lock lock(mutex_);
  Queue& queue = queue_of(request.urgency);
  queue.ready_frames += job->frames();
  queue.ready.push_back(std::move(job));
  changed_.notify_all();
}

std::optional<Request> Engine::next_request(Urgency least) {
  for (std::unique_lock lock(mutex_); !stopping_; changed_.wait(lock)) {
    for (Queue& queue : std::span(queues_).first(traits_ ? static_cast<size_t>(least) + 1 : 0)) {
      // Short calls have their own reader. The others help it only while they have nothing else to read.
      const bool is_theirs = &queue == &queue_of(least) || queue_of(least).requests.empty();
      if (!is_theirs || queue.requests.empty() || queue.ready_frames >= read_ahead_frames_) continue;
      Request request = std::move(queue.requests.front());
      queue.requests.pop_front();
      return request;
    }
  }
  return std::nullopt;
}

std::unique_ptr<Job> Engine::next_job(c10::Device device, bool wait, std::optional<Urgency> only) {
  for (std::unique_lock lock(mutex_); !stopping_; changed_.wait(lock)) {
    for (Queue& queue : queues_) {
      if (only && &queue != &queue_of(*only)) continue;
      const auto found = std::ranges::find_if(queue.ready, [&](const auto& job) { return job->claim_for(device); });
      if (found == queue.ready.end()) continue;
      auto job = std::move(*found);
      queue.ready.erase(found);
      queue.ready_frames -= job->frames();
      changed_.notify_all();
      return job;
    }
    if (!wait) break;
  }
  return nullptr;
}

}  // namespace speechtok
