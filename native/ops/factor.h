#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "core/target.h"

namespace speechtok::ops {

// Note [Split factors]
// Tensor cores multiply 16-bit numbers only. In bf16x3 a float32 factor is split into its bfloat16 rounding and the
// rounding of what that leaves, which together hold 16 of its 24 bits. Three of the four products of the parts are then
// added in float32; the fourth is too small to matter. A CPU does the same in float32, slowly, so that it can be
// tested.

/// One side of a matrix product, in the form that a target's precision takes.
struct Factor {
  at::Tensor high;
  at::Tensor low;  // Undefined unless the factor is split.

  static Factor of(const at::Tensor& values, const Target& target);

  /// The same view of each part.
  Factor viewed(const std::function<at::Tensor(const at::Tensor&)>& view) const {
    return {view(high), low.defined() ? view(low) : low};
  }
};

/// Writes left x right to `out`, or with `adds` adds it there. left: [batch, rows, depth]. right: [batch, depth,
/// columns]. out: [batch, rows, columns], in float32 or in the factors' type. Each may be a view with gaps.
void multiply(at::Tensor out, const Factor& left, const Factor& right, bool adds);

}  // namespace speechtok::ops
