#pragma once

#include <ATen/core/Tensor.h>

#include "ops/factor.h"

namespace speechtok::ops {

// Note [Windows in place]
// With channels last, a convolution's window is one run of memory, so the windows are the rows of a matrix. They
// overlap, though, and cuBLAS would first copy them all. But with 3 taps and a stride of 2, windows 0, 2, 4, ... do not
// overlap each other, and nor do windows 1, 3, 5, .... Each such phase is a matrix that cuBLAS reads where it lies, and
// one batched product takes all the phases and interleaves their results. With dilation each tap is a run of its own,
// and the taps' products are summed in float32.

/// Multiplies each window of a signal by a convolution's weights, through ATen and with no copy of the windows.
class WindowProducts {
 public:
  /// matrices: [groups, group_out, kernel * group_in], tap by tap.
  WindowProducts(const at::Tensor& matrices, int64_t kernel, int64_t stride, int64_t dilation, const Target& target);

  /// signal: [groups, time, group_in], contiguous. Returns the first `count` windows' [count, groups * group_out].
  at::Tensor operator()(const at::Tensor& signal, int64_t count) const;

  /// A signal with this many rows past its last window saves a launch for each group.
  int64_t spare_rows() const { return phases_ * stride_; }
  c10::ScalarType input_type() const { return target_.narrow_type(); }
  c10::ScalarType result_type() const { return runs_ == 1 ? input_type() : c10::kFloat; }

 private:
  /// windows: [count, depth]. weights: [depth, columns]. out: [count, columns].
  void multiply_in_phases(const at::Tensor& out, const Factor& windows, const Factor& weights, bool adds) const;

  Target target_;
  int64_t stride_;
  int64_t dilation_;
  int64_t span_;
  int64_t runs_;  // In each window.
  int64_t phases_;
  Factor weights_;  // [groups, runs, depth of a run, group_out]
};

}  // namespace speechtok::ops
