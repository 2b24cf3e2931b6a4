#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "core/spec.h"

namespace speechtok {

/// The output of a stack of blocks. That is the last block's, unless the setting `layers` chooses several, whose
/// outputs then lie side by side in each frame. Blocks count from 1, and one past the last is the stack's final output.
class ChosenLayers {
 public:
  explicit ChosenLayers(const Settings& settings)
      : layers_(settings.has("layers") ? settings.integers("layers") : std::vector<int64_t>{}) {}

  /// How many layers make a frame.
  int64_t count() const { return layers_.empty() ? 1 : std::ssize(layers_); }

  /// Takes the output of each block in turn, [rows, width]. A forward pass does this on a copy of its own.
  void take(const at::Tensor& rows) {
    ++taken_;
    for (size_t place = 0; place < layers_.size(); ++place) {
      if (layers_[place] != taken_) continue;
      if (!chosen_.defined()) chosen_ = rows.new_empty({rows.size(0), count(), rows.size(1)}, c10::kFloat);
      chosen_.select(/*dim=*/1, static_cast<int64_t>(place)).copy_(rows);
    }
  }

  /// Takes the stack's final output. Returns [rows, count() * width].
  at::Tensor finish(const at::Tensor& rows) {
    take(rows);
    return layers_.empty() ? rows : chosen_.flatten(1);
  }

 private:
  std::vector<int64_t> layers_;
  int64_t taken_ = 0;
  at::Tensor chosen_;
};

}  // namespace speechtok
