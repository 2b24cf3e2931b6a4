#pragma once

#include <ATen/core/Generator.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/where.h>

#include "core/packed.h"
#include "ops/code_sums.h"

namespace speechtok::train {

/// A codebook that learns by moving averages of the frames that each code wins (van den Oord et al., 2017).
struct MovingCodebook {
  static constexpr double kDecay = 0.8;
  static constexpr double kSmoothing = 1e-5;
  /// A code is dead below this share of the mean count, which takes some twenty steps without a frame.
  static constexpr double kDeadShare = 0.01;

  at::Tensor codes;   // [size, width]
  at::Tensor counts;  // [size]
  at::Tensor sums;    // [size, width]

  /// frames: [rows, width]. Returns int64 [rows].
  at::Tensor nearest(const at::Tensor& frames) const {
    return codes.square().sum(1).addmm(frames, codes.t(), /*beta=*/1, /*alpha=*/-2).argmin(1);
  }

  /// Returns how many frames each code won.
  at::Tensor learn(const at::Tensor& frames, const at::Tensor& winners) {
    const int64_t size = codes.size(0);
    auto won = winners.bincount({}, size).to(c10::kFloat);
    counts = (counts * kDecay).add_(won, 1 - kDecay);
    sums = (sums * kDecay).add_(ops::sum_by_code(frames, winners, size), 1 - kDecay);
    const auto total = counts.sum();
    codes = sums / ((counts + kSmoothing) / (total + static_cast<double>(size) * kSmoothing) * total).unsqueeze(1);
    return won;
  }

  /// Moves each dead code to one of these frames.
  void revive(const at::Tensor& frames, const at::Generator& random) {
    const auto dead = counts.lt(counts.mean() * kDeadShare);
    const auto picks = at::randint(frames.size(0), counts.sizes(), random, at::TensorOptions(c10::kLong));
    counts = at::where(dead, counts.mean(), counts);
    codes = at::where(dead.unsqueeze(1), frames.index_select(0, send_to(frames.device(), picks)), codes);
    sums = at::where(dead.unsqueeze(1), codes * counts.unsqueeze(1), sums);
  }
};

}  // namespace speechtok::train
