#include "ops/tuning.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>

#include <algorithm>
#include <atomic>

#include "core/interrupt.h"

namespace speechtok::ops {

const simd::Kernels* kernels_for(const Target& target) {
  if (!target.tuned || !target.device.is_cpu()) return nullptr;
#ifdef __x86_64__
  static const std::string capability = at::get_cpu_capability();
  if (capability == "AVX512") return &simd::kAvx512;
  if (capability == "AVX2") return &simd::kAvx2;
#endif
  return nullptr;
}

bool allows_onednn(const Target& target) {
  return kernels_for(target) != nullptr && target.precision == c10::kFloat && at::hasMKLDNN();
}

bool prefers_onednn(const Target& target) {
  return allows_onednn(target) && kernels_for(target)->panel_width == simd::kWidestPanel;
}

int64_t scratch_elements(c10::Device device) {
  return device.is_cpu() ? int64_t{8} << 20 : int64_t{128} << 20;
}

int64_t front_end_tile_frames(c10::Device device) {
  return device.is_cpu() ? 30 : 1500;
}

int64_t codec_tile_frames(c10::Device device) {
  return device.is_cpu() ? 70 : 3000;
}

int64_t batch_frames(c10::Device device, int threads) {
  return device.is_cpu() ? std::clamp<int64_t>(int64_t{128} * threads, 2048, 5000) : 32768;
}

void parallel_tasks(int64_t count, const std::function<void(int64_t)>& task) {
  std::atomic<int64_t> next = 0;
  at::parallel_for(0, std::min<int64_t>(count, at::get_num_threads()), /*grain_size=*/1, [&](int64_t, int64_t) {
    try {
      for (int64_t index = next++; index < count; index = next++) task(index);
    } catch (...) {
      next = count;
      throw;
    }
  });
}

void for_each_tile(const Target& target, int64_t count, const std::function<void(int64_t)>& tile) {
  const auto interruptible = [&](int64_t index) {
    check_interrupt();
    tile(index);
  };
  if (kernels_for(target) != nullptr && count >= int64_t{2} * at::get_num_threads()) {
    parallel_tasks(count, interruptible);
  } else {
    for (int64_t index = 0; index < count; ++index) interruptible(index);
  }
}

}  // namespace speechtok::ops
