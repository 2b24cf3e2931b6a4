#include "engine/matrix_rate.h"

#include <ATen/ops/randn.h>

#include <algorithm>
#include <chrono>

#include "engine/device.h"
#include "ops/conv.h"
#include "ops/linear.h"

namespace speechtok {
namespace {

/// The quickest of the runs that fit in a third of a second. Noise only ever slows a run.
double best_seconds(const std::function<at::Tensor()>& product) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::milliseconds(300);
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int run = 0; run < 3 || Clock::now() < deadline; ++run) {
    const auto start = Clock::now();
    product().select(0, 0).cpu();  // Waits for a GPU.
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - start);
  }
  return best.count();
}

}  // namespace

double best_matrix_rate(const std::string& device_name, int threads, Precision precision) {
  initialize_torch();
  const c10::Device device = open_device(device_name);
  prepare_compute_thread(threads);
  double best = 0;
  // Try each size twice, since on a shared machine a slow spell can last seconds.
  for (const int64_t width : {1024, 4096, 1024, 4096}) {
    const int64_t rows =
        device.is_cuda() ? ops::batch_frames(device, threads) : std::clamp<int64_t>(int64_t{384} * threads, 1536, 6144);
    const auto input = at::randn({rows, 1024}, device);
    const auto weight = at::randn({width, 1024}, device);
    const Target target{device, precision};
    const ops::Linear packed(weight, {}, target);
    double seconds = best_seconds([&] { return packed(input); });
    if (precision == Precision::kFp32 || (device.is_cuda() && !target.splits_factors())) {
      const auto plain_input = input.to(target.plain_type());
      const auto plain_weight = weight.to(target.plain_type());
      const ops::Conv1d in_panels(weight.unsqueeze(2), {}, {}, target);
      seconds = std::min({seconds, best_seconds([&] { return plain_input.mm(plain_weight.t()); }),
                          best_seconds([&] { return in_panels(input); })});
    }
    best = std::max(best, 2.0 * static_cast<double>(rows * weight.numel()) / seconds);
  }
  return best;
}

}  // namespace speechtok
