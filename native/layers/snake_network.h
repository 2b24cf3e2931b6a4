#pragma once

// The stages of convolutions and Snake activations that DAC brought in, and that SNAC and XCodec2 took over. Every
// convolution is centred and padded with zeros, so a frame depends only on the few frames around it.

#include <optional>
#include <vector>

#include "core/weights.h"
#include "layers/streaming.h"
#include "ops/conv.h"
#include "ops/transposed_conv.h"

namespace speechtok::snake_network {

/// A layer that takes [time, channels] per segment.
struct Layer {
  std::function<Packed(const Packed&)> forward;
  /// The rows of its input on either side that an output depends on, besides those of its own stride.
  int64_t reach = 0;
  int64_t width = 0;

  /// This layer, and then another that keeps the rate or comes last.
  Layer then(const Layer& next) const;
  /// For a layer that keeps the rate.
  LocalNetwork as_network() const { return {forward, 1, reach, width}; }
};

/// A dense convolution, with any weight norm folded in. The bias may be absent.
ops::Conv1d read_conv(const Weights& weights, int64_t stride = 1, int64_t dilation = 1);
Layer dense_conv(const Weights& weights);
Layer depthwise_conv(const Weights& weights);
/// A Snake, and then a dense convolution. A Snake that has a `beta` runs between low-pass filters.
Layer snake_conv(const Weights& weights, int64_t stride = 1, int64_t dilation = 1);

/// The encoder's first convolution and its stages, as networks to run in turn. The first takes [samples] per segment.
std::vector<LocalNetwork> encoder_stages(const Weights& weights, const std::vector<int64_t>& strides);

/// The stages of a decoder, its last convolution and its tanh.
class DecoderStages {
 public:
  /// @param fills_frames Whether an odd stride gives length * stride rows, as in SNAC, and not one less, as in DAC.
  DecoderStages(const Weights& weights, const std::vector<int64_t>& strides, bool fills_frames);

  /// latents: [frames, width] per segment. Returns [samples] per segment.
  /// noise: [rows, noise_per_frame()], standard normal. It may be undefined where that is 0.
  Packed operator()(const Packed& latents, const at::Tensor& noise = {}) const;

  int64_t hop() const { return hop_; }
  int64_t reach_frames() const { return reach_frames_; }
  int64_t noise_per_frame() const { return noise_per_frame_; }

 private:
  struct UpStage {
    std::shared_ptr<const ops::RowOp> snake;
    ops::TransposedConv upsample;
    std::optional<ops::Conv1d> noise_gain;
    Layer units;
    int64_t rows_per_frame;
  };

  std::vector<UpStage> stages_;
  Layer output_;
  int64_t hop_ = 1;
  int64_t reach_frames_ = 0;
  int64_t noise_per_frame_ = 0;
};

}  // namespace speechtok::snake_network
