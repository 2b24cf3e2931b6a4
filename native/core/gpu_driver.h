#pragma once

#include <c10/core/Device.h>

#include <optional>
#include <string>
#include <vector>

namespace speechtok {

struct Gpu {
  static constexpr int kAmpere = 80;

  std::string name;
  std::string identity;  // Of this very card, with its driver's CUDA version.
  int capability = 0;    // The compute capability in tenths, so that an H100 has 90.
  int multiprocessors = 0;
};

/// The cards that NVIDIA's driver lets this process use, in the order of cuda:N. Nothing where there is no driver, or
/// it is too broken to say. It needs none of libtorch's CUDA libraries.
const std::optional<std::vector<Gpu>>& listed_gpus();

/// Null for a device that the driver does not list.
const Gpu* find_gpu(c10::Device device);

}  // namespace speechtok
