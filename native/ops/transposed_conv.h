#pragma once

#include "ops/conv.h"

namespace speechtok::ops {

/// A transposed convolution along time whose kernel is two strides long, channels last. `length` rows give
/// (length + 1) * stride, of which some are cut off at either end.
class TransposedConv {
 public:
  /// weight: [in, out, 2 * stride]. bias: [out].
  TransposedConv(const at::Tensor& weight, const at::Tensor& bias, int64_t trim_before, int64_t trim_after,
                 const Target& target);

  /// input: [time, in] per segment. Returns [(time + 1) * stride - trim_before - trim_after, out] per segment.
  Packed operator()(const Packed& input) const;

 private:
  int64_t stride_;
  int64_t trim_before_;
  int64_t trim_after_;
  Conv1d phases_;  // From two neighbouring rows to the `stride` output rows that both reach, side by side.
};

}  // namespace speechtok::ops
