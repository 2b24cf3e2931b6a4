#pragma once

#include <filesystem>
#include <string>

#include "core/target.h"

namespace speechtok {

/// Process-wide settings of libtorch. Call before any tensor is made; later calls do nothing.
void initialize_torch();

struct CudaStatus {
  int devices = 0;
  std::string problem;  // Why CUDA could not be used, if that is known.
};

/// The libtorch_cuda.so beside the libtorch that is loaded. It may not exist.
std::filesystem::path cuda_library_path();

/// Registers libtorch's CUDA kernels, which takes seconds. Returns why it could not, or "". libtorch keeps its first
/// answer to "is there CUDA?", and even a convolution on the CPU asks. So a process that may ever use a GPU must call
/// this before it runs any model.
const std::string& load_cuda_library();

/// Loads that library and counts the GPUs.
const CudaStatus& cuda_status();

/// name: "cpu", "cuda" or "cuda:N". Throws if it can't be used.
c10::Device open_device(const std::string& name);

/// Launches a kernel on a GPU that `cuda_status` counts, as only that shows whether libtorch has any for the card.
/// Returns why it failed, or "".
std::string try_kernel(c10::Device device);

/// Throws if the target's GPU can't compute in its precision.
void require_precision(const Target& target);

/// Gives a GPU the memory back that libtorch keeps for later tensors.
void release_cached_memory(c10::Device device);

/// name: as `--precision` has it, but not "fast".
Precision precision_named(const std::string& name);

/// Sets up the calling thread to run models on `threads` cores.
void prepare_compute_thread(int threads);

}  // namespace speechtok
