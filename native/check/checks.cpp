#include "check/checks.h"

#include <ATen/TensorOperators.h>

#include <iostream>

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

}  // namespace speechtok::check
