#include "core/gpu_driver.h"

#include <c10/util/StringUtil.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace speechtok {
namespace {

// The numbers are those of the driver's cuda.h, which a build does not have.
constexpr int kSuccess = 0;
constexpr int kNoDevice = 100;
constexpr int kNotFound = 500;
constexpr int kMultiprocessorCount = 16;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

class Driver {
 public:
  /// The arguments must have the very types that the function takes.
  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    void* function = library_ == nullptr ? nullptr : dlsym(library_, name);
    return function == nullptr ? kNotFound : reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

 private:
  void* library_ = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
};

std::optional<Gpu> describe_gpu(const Driver& driver, int ordinal) {
  int device = 0;
  int version = 0;
  int major = 0;
  int minor = 0;
  int multiprocessors = 0;
  std::array<char, 256> name{};
  std::array<uint64_t, 2> uuid{};
  const bool answered =
      driver.call("cuDeviceGet", &device, ordinal) == kSuccess &&
      driver.call("cuDriverGetVersion", &version) == kSuccess &&
      driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device) == kSuccess &&
      driver.call("cuDeviceGetUuid_v2", static_cast<void*>(uuid.data()), device) == kSuccess &&
      driver.call("cuDeviceGetAttribute", &major, kCapabilityMajor, device) == kSuccess &&
      driver.call("cuDeviceGetAttribute", &minor, kCapabilityMinor, device) == kSuccess &&
      driver.call("cuDeviceGetAttribute", &multiprocessors, kMultiprocessorCount, device) == kSuccess;
  if (!answered) return std::nullopt;
  const int capability = 10 * major + minor;
  return Gpu{name.data(), c10::str(uuid[0], "-", uuid[1], "-", capability, "-", version), capability, multiprocessors};
}

std::optional<std::vector<Gpu>> ask_driver() {
  const Driver driver;
  std::vector<Gpu> gpus;
  const int started = driver.call("cuInit", /*flags=*/0U);
  if (started == kNoDevice) return gpus;
  int count = 0;
  if (started != kSuccess || driver.call("cuDeviceGetCount", &count) != kSuccess) return std::nullopt;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const auto gpu = describe_gpu(driver, ordinal);
    if (!gpu) return std::nullopt;
    gpus.push_back(*gpu);
  }
  return gpus;
}

}  // namespace

const std::optional<std::vector<Gpu>>& listed_gpus() {
  static const auto gpus = ask_driver();
  return gpus;
}

const Gpu* find_gpu(c10::Device device) {
  if (!device.is_cuda()) return nullptr;
  const auto& gpus = listed_gpus();
  const auto index = static_cast<size_t>(std::max<int>(device.index(), 0));
  return gpus && index < gpus->size() ? &(*gpus)[index] : nullptr;
}

}  // namespace speechtok
