// What libtorch asks of the CUDA runtime: the devices, their one stream each, and events.

#include "runtime.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <limits>
#include <mutex>
#include <utility>
#include <vector>

#include "ledger.h"
#include "memory.h"
#include "settings.h"

namespace stand_in {
namespace {

thread_local c10::DeviceIndex selected_index = 0;

std::mutex deliveries_mutex;
std::vector<std::pair<at::Tensor, at::Tensor>> deliveries;

c10::DeviceIndex device_count() {
  return static_cast<c10::DeviceIndex>(settings().devices);
}

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return c10::kCUDA; }
  c10::DeviceIndex deviceCount() const noexcept override { return device_count(); }

  c10::Device getDevice() const override { return current_device(); }
  void uncheckedSetDevice(c10::Device device) const noexcept override { selected_index = device.index(); }
  void setDevice(c10::Device device) const override {
    TORCH_CHECK(device.index() < device_count(), "CUDA error: invalid device ordinal");
    if (device.has_index()) uncheckedSetDevice(device);
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device before = getDevice();
    setDevice(device);
    return before;
  }

  c10::Stream getStream(c10::Device device) const override { return c10::Stream(c10::Stream::DEFAULT, device); }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }

  void record(void** event, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {
    *event = &deliveries;  // Any address tells libtorch that the event exists.
  }
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  void synchronizeEvent(void* /*event*/) const override { wait_for_device(); }
  void synchronizeStream(const c10::Stream& /*stream*/) const override { wait_for_device(); }
  void synchronizeDevice(c10::DeviceIndex /*index*/) const override { wait_for_device(); }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): libtorch's way to register.
C10_REGISTER_GUARD_IMPL(CUDA, Guard);

}  // namespace

c10::Device current_device() {
  return {c10::kCUDA, selected_index};
}

void deliver_later(const at::Tensor& host, const at::Tensor& values) {
  const std::scoped_lock lock(deliveries_mutex);
  host.fill_(host.is_floating_point() ? std::numeric_limits<double>::quiet_NaN() : -1);
  deliveries.emplace_back(host, values.clone());
}

void wait_for_device() {
  note_wait();
  const std::scoped_lock lock(deliveries_mutex);
  for (const auto& [host, values] : std::exchange(deliveries, {})) host.copy_(values);
}

}  // namespace stand_in

namespace at {

// libtorch looks its hooks up by this name.
struct CUDAHooks final : CUDAHooksInterface {
  explicit CUDAHooks(CUDAHooksArgs /*arguments*/) { c10::SetAllocator(kCUDA, &stand_in::allocator()); }

  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return hasCUDA(); }
  bool hasCUDA() const override { return deviceCount() > 0; }
  DeviceIndex deviceCount() const override { return stand_in::device_count(); }
  DeviceIndex getCurrentDevice() const override { return stand_in::current_device().index(); }
  bool hasPrimaryContext(DeviceIndex /*index*/) const override { return true; }
  const Generator& getDefaultGenerator(DeviceIndex /*index*/) const override {
    return detail::getDefaultCPUGenerator();
  }
  Allocator* getPinnedMemoryAllocator() const override { return c10::GetAllocator(kCPU); }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): libtorch's way to register.
REGISTER_CUDA_HOOKS(CUDAHooks);

}  // namespace at
