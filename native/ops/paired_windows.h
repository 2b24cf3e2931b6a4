#pragma once

#include "ops/panel_matrix.h"

namespace speechtok::ops {

/// A convolution in float32 with up to a quarter fewer products, by Winograd's F(2, 2).
///
/// Take two taps a and b that lie one hop apart. Two neighbouring results need a x0 + b x1 and a x1 + b x2. With
/// m = (a + b) x1, those are m + a (x0 - x1) and m + b (x2 - x1), which is three products in place of four. Each result
/// still depends on its own window alone.
class PairedWindows {
 public:
  /// matrices: [groups, columns, depth]. hop: how far apart the windows start, or 0 if they do not overlap.
  static bool pays(const at::Tensor& matrices, int64_t hop);

  /// matrix: [columns, depth], for windows that are each one run of memory. bias: [columns], or undefined.
  PairedWindows(const at::Tensor& matrix, const at::Tensor& bias, int64_t hop, const simd::Kernels& kernels);

  /// As PanelMatrix::multiply.
  void multiply(const PanelMatrix::Rows& input, const at::Tensor& output, simd::Activation activation,
                const float* residual) const;

 private:
  const simd::Kernels* kernels_;
  /// The product that a pair shares, and the rest of its first and of its second result.
  std::vector<PanelMatrix> parts_;
};

}  // namespace speechtok::ops
