#include "engine/device.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/ops/ones.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <dlfcn.h>

#include <mutex>

#include "core/failure.h"
#include "core/gpu_driver.h"
#include "ops/memory_pool.h"
#include "ops/onednn.h"

namespace speechtok {
namespace {

CudaStatus find_gpus() {
  if (const std::string& problem = load_cuda_library(); !problem.empty()) return {0, problem};
  try {
    if (!at::hasCUDA()) return {0, "libtorch finds no GPU, or the NVIDIA driver is too old for it"};
    // TF32 keeps ten bits of each factor, which changes tokens.
    at::globalContext().setAllowTF32CuBLAS(false);
    at::globalContext().setAllowTF32CuDNN(false);
    // cuBLAS may cut a deep product in parts. These keep the parts' sums in float32.
    at::globalContext().setAllowFP16ReductionCuBLAS(false);
    at::globalContext().setAllowBF16ReductionCuBLAS(false);
    return {static_cast<int>(at::getNumGPUs()), ""};
  } catch (const c10::Error& error) {
    return {0, error.what_without_backtrace()};
  }
}

}  // namespace

void initialize_torch() {
  static std::once_flag once;
  std::call_once(once, [] {
    ops::install_memory_pool();
    ops::onednn::limit_kernel_caches();
  });
}

std::filesystem::path cuda_library_path() {
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&at::get_cpu_capability), &library);
  return std::filesystem::path(library.dli_fname).replace_filename("libtorch_cuda.so");
}

const std::string& load_cuda_library() {
  static const std::string problem = [] {
    return dlopen(cuda_library_path().c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr ? dlerror() : "";
  }();
  return problem;
}

const CudaStatus& cuda_status() {
  static const CudaStatus status = find_gpus();
  return status;
}

c10::Device open_device(const std::string& name) {
  const c10::Device named(name);
  if (named.is_cpu()) return named;
  const auto unusable = [&](const std::string& cause) {
    return Failure("DEVICE_UNAVAILABLE", "The device ", name, " can't be used: ", cause,
                   ". Run `speechtok doctor` for the cure, or pass --device cpu.");
  };
  const CudaStatus& cuda = cuda_status();
  if (cuda.devices == 0) throw unusable(cuda.problem);
  const c10::Device device(c10::kCUDA, std::max<c10::DeviceIndex>(named.index(), 0));
  if (device.index() >= cuda.devices) {
    throw Failure("DEVICE_UNAVAILABLE", "There is no device ", name, ": the last GPU here is cuda:", cuda.devices - 1,
                  ".");
  }
  const std::string problem = try_kernel(device);
  TORCH_CHECK_WITH(OutOfMemoryError, !tells_of_no_memory(problem), problem);
  if (!problem.empty()) throw unusable(problem);
  return device;
}

std::string try_kernel(c10::Device device) {
  try {
    at::ones({1}, device).cpu();
    return "";
  } catch (const c10::Error& error) {
    // The lines after the first advise on debugging PyTorch.
    const std::string message = error.what_without_backtrace();
    return message.substr(0, message.find('\n'));
  }
}

void require_precision(const Target& target) {
  const Gpu* gpu = find_gpu(target.device);
  const bool needs_bfloat16 = target.precision == Precision::kBf16 || target.precision == Precision::kBf16x3;
  if (!needs_bfloat16 || gpu == nullptr || gpu->capability >= Gpu::kAmpere) return;
  throw Failure("DEVICE_UNAVAILABLE", "bf16 and bf16x3 need an Ampere GPU or a later one, but ", target.device, " (",
                gpu->name, ") is older. Use --precision fp32 or fp16.");
}

void release_cached_memory(c10::Device device) {
  try {
    if (device.is_cuda()) c10::getDeviceAllocator(c10::kCUDA)->emptyCache();
  } catch (const c10::Error&) {
    // A GPU that has failed can free nothing, and the calls that met the failure have reported it.
    return;
  }
}

Precision precision_named(const std::string& name) {
  if (name == "fp32") return Precision::kFp32;
  if (name == "bf16x3") return Precision::kBf16x3;
  if (name == "bf16") return Precision::kBf16;
  if (name == "fp16") return Precision::kFp16;
  if (name == "int16") return Precision::kInt16;
  if (name == "int8") return Precision::kInt8;
  throw Failure("INVALID_ARGUMENT", "There is no precision named ", name, ".");
}

void prepare_compute_thread(int threads) {
  // The first parallel op on a thread takes the count from a global, which another engine may have set since.
  // libtorch and this module each have their own record of whether that has happened, so both are settled first.
  at::internal::lazy_init_num_threads();
  at::get_num_threads();
  at::set_num_threads(threads);
}

}  // namespace speechtok
