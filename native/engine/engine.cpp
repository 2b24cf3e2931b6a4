#include "engine/engine.h"

#include <c10/core/DeviceGuard.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <utility>

#include "core/interrupt.h"
#include "engine/device.h"
#include "engine/replica.h"
#include "ops/memory_pool.h"
#include "ops/tuning.h"

namespace speechtok {
namespace {

/// A core decodes a hundred times faster than it encodes, but it takes several to keep up with a GPU.
int reader_count(const EngineOptions& options) {
  if (options.devices.front() == "cpu") return 1 + options.threads / 32;
  return std::clamp(options.threads - 1, 1, 8 * static_cast<int>(options.devices.size()));
}

/// A recurrent layer reads all its weights at every step, so it pays to take that step for many clips at once.
int64_t batch_frames_for(const ModelTraits& model, int threads) {
  return ops::batch_frames(model.target.device, threads) * (model.encoder.piece_frames ? 4 : 1);
}

void require_whole_frame(int64_t max_chunk, const EncoderTraits& encoder) {
  if (max_chunk != 0 && max_chunk < encoder.min_samples) {
    throw Failure("INVALID_ARGUMENT", "--max-chunk is ", max_chunk, " samples, but one frame takes ",
                  encoder.min_samples, ". It counts samples, not seconds; 0 takes each clip whole.");
  }
}

}  // namespace

Engine::Engine(EngineOptions options, std::function<void(Outcome<ModelTraits>)> on_ready)
    : options_(std::move(options)), on_ready_(std::move(on_ready)), replicas_loading_(options_.devices.size()) {
  initialize_torch();
  try {
    for (const auto& device : options_.devices) threads_.emplace_back([this, device] { run_replica(device); });
    for (int reader = reader_count(options_); reader > 0; --reader) threads_.emplace_back([this] { run_reader(); });
  } catch (...) {
    shut_down();
    throw;
  }
}

void Engine::submit(Request request) {
  const std::scoped_lock lock(mutex_);
  requests_.push_back(std::move(request));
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
  requests_.clear();
  ready_.clear();
  ops::drain_memory_pool();
}

void Engine::run_replica(const std::string& device_name) {
  const c10::NoGradGuard no_gradients;
  c10::OptionalDeviceGuard current_device;
  Model model;
  try {
    const InterruptScope scope([this] { return stopping_.load(); });
    if (options_.gpu_visible) load_cuda_library();
    const c10::Device device = open_device(device_name);
    prepare_compute_thread(threads_per_replica());
    current_device.reset_device(device);
    model = options_.load(device);
    require_whole_frame(options_.chunking.max_chunk, model.encoder->traits());
  } catch (...) {
    report_loaded(Error::current());
    return;
  }
  if (options_.profiled) profile_.attach(model.target.device);
  report_loaded(model.traits());
  const int64_t batch_frames = batch_frames_for(model.traits(), threads_per_replica());
  const c10::Device device = model.target.device;
  Replica(std::move(model), batch_frames, [this](bool wait) { return next_job(wait); }, stopping_).run();
  release_cached_memory(device);
}

void Engine::report_loaded(const Outcome<ModelTraits>& outcome) {
  std::unique_lock lock(mutex_);
  if (const auto* traits = std::get_if<ModelTraits>(&outcome)) {
    read_ahead_frames_ += 2 * batch_frames_for(*traits, threads_per_replica());
    if (--replicas_loading_ > 0) return;
    // It holds the inflated tensors of a compressed checkpoint.
    options_.load = nullptr;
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

void Engine::run_reader() {
  prepare_compute_thread(/*threads=*/1);
  while (auto request = next_request()) {
    std::unique_ptr<Job> job;
    try {
      const InterruptScope scope([&] { return stopping_ || *request->cancelled; });
      check_interrupt();
      TORCH_CHECK(traits_ && (traits_->quantizer || request->task == Task::kExtractFeatures), "there is no quantizer");
      job = std::make_unique<Job>(*request, *traits_, options_.chunking);
    } catch (...) {
      request->reply(Error::current());
      continue;
    }
    const std::scoped_lock lock(mutex_);
    ready_frames_ += job->frames();
    ready_.push_back(std::move(job));
    changed_.notify_all();
  }
}

std::optional<Request> Engine::next_request() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock,
                [&] { return stopping_ || (traits_ && !requests_.empty() && ready_frames_ < read_ahead_frames_); });
  if (stopping_) return std::nullopt;
  Request request = std::move(requests_.front());
  requests_.pop_front();
  return request;
}

std::unique_ptr<Job> Engine::next_job(bool wait) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return stopping_ || !ready_.empty() || !wait; });
  if (stopping_ || ready_.empty()) return nullptr;
  auto job = std::move(ready_.front());
  ready_.pop_front();
  ready_frames_ -= job->frames();
  changed_.notify_all();
  return job;
}

}  // namespace speechtok
