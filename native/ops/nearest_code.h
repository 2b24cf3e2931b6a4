#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "core/target.h"
#include "ops/linear.h"

namespace speechtok::ops {

/// Residual vector quantisation, always in float32: each codebook takes what the ones before it left.
class NearestCode {
 public:
  /// Given to a frame that holds NaN or infinity, which has no nearest code.
  static constexpr int32_t kNoCode = -1;

  /// codebooks: each [codes, width].
  NearestCode(std::vector<at::Tensor> codebooks, const Target& target);

  /// frames: [rows, width]. Returns int32 [rows, codebooks]. A tie goes to the lower index.
  at::Tensor operator()(const at::Tensor& frames) const;

  /// codes: [rows, codebooks]. Returns the sum of their vectors, [rows, width]. kNoCode is taken for code 0.
  at::Tensor look_up(const at::Tensor& codes) const;

  int64_t codebooks() const { return std::ssize(codebooks_); }
  int64_t codebook_size() const { return codebooks_.front().size(0); }
  int64_t width() const { return codebooks_.front().size(1); }

 private:
  at::Tensor search(at::Tensor remainder) const;
  /// distances: [rows, codes]. Returns int64 [rows].
  at::Tensor nearest_in(const at::Tensor& distances) const;

  const simd::Kernels* kernels_;
  std::vector<at::Tensor> codebooks_;
  std::vector<at::Tensor> centres_;
  std::vector<Linear> distances_;  // |code|^2 - 2 frame . code. The frame's own norm is the same for every code.
};

}  // namespace speechtok::ops
