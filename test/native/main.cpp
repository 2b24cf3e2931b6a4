// Checks and times the engine on every device present, with libtorch alone: no Node, no audio library, no network.

#include <ATen/Parallel.h>

#include <iostream>
#include <vector>

#include "checks.h"
#include "engine/device.h"

// NOLINTNEXTLINE(bugprone-exception-escape): one that escapes fails the run, as it should.
int main(int argc, char** argv) {
  using namespace speechtok;
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool timed = std::erase(arguments, "--time") > 0;
  const bool only_cuda = std::erase(arguments, "--only-cuda") > 0;
  const bool needs_cuda = std::erase(arguments, "--require-cuda") > 0 || only_cuda;
  const bool only_batches = std::erase(arguments, "--batches") > 0;
  const bool skips_golden = std::erase(arguments, "--no-golden") > 0;
  if (arguments.size() != 1) {
    std::cerr << "Usage: speechtok-check PACK [--time] [--no-golden] [--require-cuda | --only-cuda | --batches]\n"
                 "PACK is a folder from test/native/pack.js.\n";
    return 2;
  }
  initialize_torch();
  if (only_batches) {
    check::run_full_batches(arguments[0]);
    return 0;
  }
  const int threads = at::get_num_threads();
  check::Checks checks;
  std::vector<std::string> devices;
  if (!only_cuda) devices.emplace_back("cpu");
  if (cuda_status().devices > 0 || needs_cuda) {
    devices.emplace_back("cuda");
  } else {
    std::cout << "skipped CUDA: " << cuda_status().problem << '\n';
  }
  check::check_filterbank(checks);
  for (const auto& device : devices) {
    checks.run(device + ": opens", [&] { check::check_ops(checks, open_device(device)); });
    checks.run(device + ": trains", [&] { check::check_training(checks, open_device(device)); });
    check::check_engine(checks, device, threads);
    if (skips_golden) continue;
    checks.run(device + ": the pack is read", [&] { check::check_golden(checks, arguments[0], device, threads); });
  }
  if (timed)
    checks.run("the timing is read", [&] { check::time_engine(checks, arguments[0], devices.back(), threads); });
  std::cout << "native checks: " << checks.passed() << " ok, " << checks.failed() << " FAILED\n";
  return checks.failed() == 0 ? 0 : 1;
}
