#pragma once

#include <cstdint>

#include "core/target.h"
#include "ops/simd/kernels.h"

namespace speechtok::ops {

/// Our own kernels for this CPU, or null where the target takes plain ATen. The choice follows ATen's, so
/// ATEN_CPU_CAPABILITY steers both.
const simd::Kernels* kernels_for(const Target& target);

/// The extensions of AVX-512 that are in use.
struct ProductInstructions {
  bool vnni = false;
  bool bf16 = false;
  bool amx = false;
};
ProductInstructions product_instructions();

/// Whether this CPU multiplies bfloat16 faster than float32.
bool has_quick_bfloat16();

/// A shallow product gains nothing from narrow factors.
Target target_for_depth(const Target& target, int64_t depth);

/// Whether the target's plan is still being measured.
bool is_on_trial(const Target& target);

const simd::Multiplier& format_among(const simd::Kernels& kernels, Precision precision);

/// The format among `kernels_for(target)` that a product takes, or null for plain ATen.
const simd::Multiplier* format_for(const Target& target);

/// Whether the target's matrix products may go to oneDNN with prepacked weights.
bool allows_onednn(const Target& target);

/// Whether oneDNN is also the best for a Linear. With AVX2 alone our panels beat it, by a quarter where GELU is fused.
bool prefers_onednn(const Target& target);

/// The float32 elements of a block that should stay in a core's second-level cache, beside a few others of its size.
constexpr int64_t kCachedElements = 48 << 10;

/// The most float32 elements that an op spends on one temporary. It works in tiles past that.
int64_t scratch_elements(c10::Device device);

/// How many output frames a convolutional front end computes at a time: on a CPU, few enough to stay in its cache.
int64_t front_end_tile_frames(c10::Device device);

/// The same for a codec, whose deeper layers need more rows to repay the reading of their weights.
int64_t codec_tile_frames(c10::Device device);

/// How many frames make a batch that keeps the device busy. It grows with a CPU's threads or a GPU's multiprocessors.
int64_t batch_frames(c10::Device device, int threads);

inline int64_t divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

}  // namespace speechtok::ops
