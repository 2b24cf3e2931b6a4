#pragma once

#include <optional>

#include "ops/layer_trials.h"
#include "ops/paired_windows.h"
#include "ops/panel_matrix.h"

namespace speechtok::ops {

/// The weights of a linear layer or a convolution, for our own kernels, in the form that suits their shape and plan.
class LayerMatrix {
 public:
  /// How the inputs of a row lie in memory.
  struct Window {
    int64_t run_length;
    int64_t run_stride = 0;
    /// How far apart neighbouring rows start, if they overlap. Otherwise it is 0.
    int64_t hop = 0;
  };

  /// matrices: [groups, columns, depth]. bias: [groups * columns], or undefined. `target` is from `target_for_layer`.
  /// channels: for int8 without a plan.
  LayerMatrix(const at::Tensor& matrices, const at::Tensor& bias, const Window& window, const Target& target,
              const Channels& channels = {});

  /// As PanelMatrix::multiply.
  void multiply(const PanelMatrix::Rows& input, const at::Tensor& output, simd::Activation activation,
                const float* residual = nullptr) const;

  /// The weights, if they are one plain matrix that nothing else needs to see at work.
  const PanelMatrix* plain() const { return panels_ && !trials_ ? &*panels_ : nullptr; }

  /// How many rows one reading of the weights serves.
  int64_t tile_rows() const { return (paired_ ? 2 : 1) * PanelMatrix::kTileRows; }

 private:
  void report(const PanelMatrix::Rows& input, int64_t columns) const;

  Window window_;
  int64_t groups_;
  int64_t depth_;
  std::optional<PanelMatrix> panels_;  // One of these two holds the weights.
  std::optional<PairedWindows> paired_;
  // The rest are set only while a plan is measured.
  std::shared_ptr<LayerTrials> trials_;
  LayerTrial* trial_ = nullptr;
  std::optional<PanelMatrix> alternative_;
};

}  // namespace speechtok::ops
