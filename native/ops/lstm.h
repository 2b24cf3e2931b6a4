#pragma once

#include <vector>

#include "core/packed.h"
#include "ops/linear.h"

namespace speechtok::ops {

/// Stacked one-way LSTM layers, as wide as their input, in float32. All the segments take each step together.
class Lstm {
 public:
  /// Layer i is `weights` scoped to i: input.weight, input.bias, hidden.weight and hidden.bias, gates in the order
  /// input, forget, cell, output.
  Lstm(const Weights& weights, int64_t layers);

  /// input: [time, width] per segment, none empty. Returns [rows, width].
  /// states: for each segment [layers, 2, width], or undefined for zeros. They are replaced by those at its end.
  at::Tensor operator()(const Packed& input, std::vector<at::Tensor>& states) const;

 private:
  struct Layer {
    Linear input;
    Linear hidden;

    /// rows: all the first frames, then all the second, and so on. active: how many segments each step has.
    /// state: [segments, 2, width], updated in place.
    at::Tensor operator()(const at::Tensor& rows, const std::vector<int64_t>& active, const at::Tensor& state) const;
    /// The same in two launches a step, by a kernel that CUDA alone has.
    at::Tensor fused(const at::Tensor& rows, const std::vector<int64_t>& active, const at::Tensor& state) const;
  };

  bool fuses_;
  std::vector<Layer> layers_;
};

}  // namespace speechtok::ops
