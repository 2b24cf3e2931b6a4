#pragma once

// RepCodec (Huang, Meng and Ko, 2024). Both halves are differentiable where their weights are bound plain.

#include <vector>

#include "core/context_stream.h"
#include "ops/conv.h"
#include "ops/norm.h"

namespace speechtok::repcodec {

struct ResidualUnit {
  ops::Conv1d conv1;
  ops::Conv1d conv2;
  ops::Norm pointwise;

  Packed operator()(const Packed& x) const;
};

struct Block {
  std::vector<ResidualUnit> units;
  ops::Conv1d conv;
  int64_t stride;
};

/// RepCodec's encoder, including its projector.
class Encoder {
 public:
  Encoder(const Weights& weights, const Settings& settings);

  /// frames: [time, input_width] per segment. Returns [time / stride, code width] per segment.
  Packed operator()(const Packed& frames) const;

  Reach reach() const;
  int64_t input_width() const { return input_.in_width(); }

 private:
  ops::Conv1d input_;
  std::vector<Block> blocks_;
  ops::Conv1d projector_;
};

class Decoder {
 public:
  Decoder(const Weights& weights, const Settings& settings);

  /// codes: [time, code width] per segment. Returns [time * stride, output width] per segment.
  Packed operator()(const Packed& codes) const;

 private:
  ops::Conv1d input_;
  std::vector<Block> blocks_;
  ops::Conv1d output_;
};

}  // namespace speechtok::repcodec
