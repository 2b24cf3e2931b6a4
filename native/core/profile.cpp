#include "core/profile.h"

#include <c10/core/impl/VirtualGuardImpl.h>

#include <utility>

namespace speechtok {
namespace {

thread_local Profile* attached_profile = nullptr;
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): only a wrong index throws.
thread_local c10::Device attached_device = c10::kCPU;

/// Waits for the GPU before reading the clock, since it runs behind the thread that feeds it.
std::chrono::steady_clock::time_point when_idle() noexcept {
  try {
    if (attached_device.is_cuda()) c10::impl::VirtualGuardImpl(c10::kCUDA).synchronizeDevice(attached_device.index());
  } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): the next op reports it, and a destructor must not.
  }
  return std::chrono::steady_clock::now();
}

}  // namespace

void Profile::attach(c10::Device device) {
  attached_profile = this;
  attached_device = device;
}

std::map<std::string, double> Profile::seconds() const {
  const std::scoped_lock lock(mutex_);
  return seconds_;
}

Stage::Stage(const char* name) : name_(name), profile_(std::exchange(attached_profile, nullptr)) {
  if (profile_ != nullptr) start_ = when_idle();
}

Stage::~Stage() {
  if (profile_ == nullptr) return;
  attached_profile = profile_;
  const std::chrono::duration<double> elapsed = when_idle() - start_;
  const std::scoped_lock lock(profile_->mutex_);
  profile_->seconds_[name_] += elapsed.count();
}

}  // namespace speechtok
