#include "ops/tuning.h"

#include <ATen/Context.h>
#include <ATen/Version.h>

#include <algorithm>
#include <optional>

#include "core/gpu_driver.h"
#include "ops/layer_trials.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace speechtok::ops {
namespace {

struct Cpu {
  std::optional<simd::Kernels> kernels;
  ProductInstructions instructions;
  bool intel = false;
};

Cpu detect_cpu() {
  Cpu cpu;
#ifdef __x86_64__
  const std::string capability = at::get_cpu_capability();
  if (capability == "AVX2") cpu.kernels = simd::kAvx2;
  if (capability != "AVX512") return cpu;
  const auto extended_feature = [](unsigned subleaf, size_t in_register, unsigned bit) {
    unsigned found[4] = {};
    __get_cpuid_count(7, subleaf, &found[0], &found[1], &found[2], &found[3]);
    return (found[in_register] >> bit & 1U) != 0;
  };
  cpu.instructions = {
      .vnni = extended_feature(0, 2, 11), .bf16 = extended_feature(1, 0, 5), .amx = extended_feature(0, 3, 22)};
  cpu.intel = __builtin_cpu_is("intel") != 0;
  simd::Kernels& kernels = cpu.kernels.emplace(simd::kAvx512);
  if (cpu.instructions.vnni) {
    kernels.int16 = simd::kVnniInt16;
    kernels.int8 = simd::kVnniInt8;
    kernels.int16_attention = simd::kVnniInt16Attention;
  }
  if (cpu.instructions.bf16) kernels.bfloat16 = simd::kNativeBfloat16;
#endif
  return cpu;
}

const Cpu& this_cpu() {
  static const Cpu cpu = detect_cpu();
  return cpu;
}

}  // namespace

const simd::Kernels* kernels_for(const Target& target) {
  const auto& kernels = this_cpu().kernels;
  if (!target.tuned || !target.device.is_cpu() || !kernels) return nullptr;
#ifdef __x86_64__
  // A plan must hold on every machine, so it is tried on the kernels that round the most.
  if (is_on_trial(target) && !target.plan->trials->alternatives.empty()) return &simd::kAvx2;
#endif
  return &*kernels;
}

bool is_on_trial(const Target& target) {
  return target.plan && target.plan->trials;
}

ProductInstructions product_instructions() {
  return this_cpu().instructions;
}

bool has_quick_bfloat16() {
  // Intel's bfloat16 vector instruction runs at half the rate of float32, whereas AMD's runs at twice the rate.
  return this_cpu().intel ? product_instructions().amx : product_instructions().bf16;
}

Target target_for_depth(const Target& target, int64_t depth) {
  if (depth < 32) return target.in_float32();
  return depth < 256 ? target.in_16_bits() : target;
}

const simd::Multiplier& format_among(const simd::Kernels& kernels, Precision precision) {
  if (precision == Precision::kBf16) return kernels.bfloat16;
  if (precision == Precision::kInt16) return kernels.int16;
  return precision == Precision::kInt8 ? kernels.int8 : kernels.float32;
}

const simd::Multiplier* format_for(const Target& target) {
  const simd::Kernels* kernels = kernels_for(target);
  if (kernels == nullptr || target.precision == Precision::kFp16 || target.splits_factors()) return nullptr;
  // ATen reaches AMX through oneDNN, at several times the rate of the vector instruction.
  if (target.precision == Precision::kBf16 && product_instructions().amx) return nullptr;
  return &format_among(*kernels, target.precision);
}

bool allows_onednn(const Target& target) {
  return kernels_for(target) != nullptr && target.precision == Precision::kFp32 && at::hasMKLDNN();
}

bool prefers_onednn(const Target& target) {
  return allows_onednn(target) && !is_on_trial(target) && kernels_for(target)->panel_width == simd::kWidestPanel;
}

int64_t scratch_elements(c10::Device device) {
  return device.is_cpu() ? int64_t{8} << 20 : int64_t{128} << 20;
}

int64_t front_end_tile_frames(c10::Device device) {
  return device.is_cpu() ? 30 : 4096;
}

int64_t codec_tile_frames(c10::Device device) {
  return device.is_cpu() ? 70 : 3000;
}

int64_t batch_frames(c10::Device device, int threads) {
  if (device.is_cpu()) return std::clamp<int64_t>(int64_t{128} * threads, 2048, 5000);
  constexpr int64_t kMostOnGpu = 32768;
  const Gpu* gpu = find_gpu(device);
  return gpu == nullptr ? kMostOnGpu : std::clamp<int64_t>(int64_t{256} * gpu->multiprocessors, 2048, kMostOnGpu);
}

}  // namespace speechtok::ops
