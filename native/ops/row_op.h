#pragma once

#include <ATen/core/Tensor.h>

#include "core/packed.h"
#include "ops/activation.h"
#include "ops/tuning.h"

namespace speechtok::ops {

// Note [Fused rows]
// At the sample rate a codec's activations are far larger than the cache, and its products are shallow, so each pass
// over them costs as much as the arithmetic. An op that keeps the shape and looks only at nearby rows is therefore
// written as a RowOp, which can give any few rows of its output on demand. A convolution on a CPU asks for just the
// rows that it is about to multiply, and that output never exists as a whole.

/// Some rows of one segment, in float32 on the CPU.
struct RowRange {
  const float* segment;  // Its first row.
  int64_t length;        // Its rows.
  int64_t width;
  int64_t first;
  int64_t count;

  const float* first_row() const { return segment + first * width; }
};

/// See Note [Fused rows].
class RowOp {
 public:
  explicit RowOp(const Target& target) : kernels_(kernels_for(target)) {}
  virtual ~RowOp() = default;

  /// input: [time, channels] per segment. Returns float32 [rows, channels].
  at::Tensor operator()(const Packed& input) const;

  /// Writes the range's rows of `op`'s output, or with no op of the segment itself. The range may reach past either
  /// end of the segment, where the rows are zeros. Only for a target that has our own kernels.
  static void fill_padded(const RowOp* op, const RowRange& range, float* output);

  /// The rows on either side that an output depends on.
  virtual int64_t reach() const { return 0; }

 protected:
  virtual at::Tensor plain(const Packed& input) const = 0;
  /// Writes the output for a range within the segment, on the calling thread.
  virtual void fill(const RowRange& range, float* output) const = 0;
  /// Null where the target takes plain ATen.
  const simd::Kernels* kernels() const { return kernels_; }

 private:
  const simd::Kernels* kernels_;
};

/// An activation that has no weights.
class Activate final : public RowOp {
 public:
  Activate(Activation activation, const Target& target) : RowOp(target), activation_(activation) {}

 private:
  at::Tensor plain(const Packed& input) const override { return activate(input.rows, activation_); }
  void fill(const RowRange& range, float* output) const override;

  Activation activation_;
};

}  // namespace speechtok::ops
