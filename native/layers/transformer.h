#pragma once

#include <optional>
#include <vector>

#include "core/packed.h"
#include "layers/chosen_layers.h"
#include "layers/rotation.h"
#include "layers/wavlm_bias.h"
#include "ops/depthwise_conv.h"
#include "ops/linear.h"
#include "ops/norm.h"

namespace speechtok {

/// The block's `query`, `key` and `value` layers as one, their outputs side by side. A missing bias is zero.
ops::Linear read_query_key_value(const Weights& block);

/// The stack of blocks that wav2vec 2.0, its relatives, Whisper and S3Tokenizer share.
class Transformer {
 public:
  Transformer(const Weights& weights, const Settings& settings);

  /// frames: [time, width] per segment. Returns [time, chosen_layers() * width] per segment.
  Packed operator()(Packed frames) const;
  int64_t chosen_layers() const { return chosen_.count(); }

 private:
  /// What tells attention where each frame is. It is made once for all the blocks.
  struct Positions {
    at::Tensor bias_table;  // WavLM's. Other models leave it undefined.
    std::optional<Rotation> rotation;
  };

  class Block {
   public:
    Block(const Weights& weights, const Settings& settings);

    /// Returns [rows, width].
    at::Tensor operator()(const Packed& frames, const Positions& positions) const;

   private:
    /// Returns `residual` plus the result of attention over the frames.
    at::Tensor add_attention(const at::Tensor& residual, const Packed& frames, const Positions& positions) const;

    Target target_;
    int64_t heads_;
    bool pre_norm_;
    ops::Activation activation_;
    ops::Norm attention_norm_;
    ops::Norm feed_forward_norm_;
    ops::Linear query_key_value_;
    ops::Linear output_;
    ops::Linear expand_;
    ops::Linear contract_;
    std::optional<BiasGate> gate_;
    std::optional<ops::DepthwiseConv> value_filter_;  // The FSMN memory of S3Tokenizer, which goes past attention.
  };

  std::optional<DistanceBuckets> buckets_;
  at::Tensor rotary_frequencies_;  // Undefined in a model that does not rotate.
  std::vector<Block> blocks_;
  std::optional<ops::Norm> output_norm_;  // Only where a pre-norm model's final output is asked for.
  ChosenLayers chosen_;
};

}  // namespace speechtok
