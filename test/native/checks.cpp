#include "checks.h"

#include <ATen/TensorOperators.h>

#include <iostream>

#include "core/gpu_driver.h"
#include "engine/device.h"
#include "engine/request.h"

namespace speechtok::check {

void Checks::run(const std::string& name, const std::function<void()>& check) {
  try {
    check();
    ++passed_;
    std::cout << "ok      " << name << '\n' << std::flush;
  } catch (...) {
    ++failed_;
    std::cout << "FAILED  " << name << ": " << Error::current().message << '\n' << std::flush;
  }
}

void expect_close(const at::Tensor& actual, const at::Tensor& expected, double tolerance) {
  TORCH_CHECK(actual.sizes() == expected.sizes(), "expected the shape ", expected.sizes(), ", got ", actual.sizes());
  if (actual.numel() == 0) return;
  const auto worst = (actual.cpu().to(c10::kDouble) - expected.cpu().to(c10::kDouble)).abs().max().item<double>();
  TORCH_CHECK(worst <= tolerance, "the largest difference is ", worst, ", over ", tolerance);
}

bool has_precision(c10::Device device, Precision precision) {
  const Gpu* gpu = find_gpu(device);
  const bool needs_bfloat16 = precision == Precision::kBf16 || precision == Precision::kBf16x3;
  return !needs_bfloat16 || gpu == nullptr || gpu->capability >= Gpu::kAmpere;
}

std::vector<std::string> gpu_precisions() {
  std::vector<std::string> names{"fp32", "bf16x3", "fp16", "bf16"};
  std::erase_if(names, [](const std::string& name) { return !has_precision(c10::kCUDA, precision_named(name)); });
  return names;
}

}  // namespace speechtok::check
