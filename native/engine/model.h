#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/decoder.h"
#include "core/encoder.h"
#include "core/quantizer.h"
#include "core/target.h"

namespace speechtok {

struct ModelTraits {
  EncoderTraits encoder;  // Empty for a model that decodes.
  std::optional<QuantizerTraits> quantizer;
  std::optional<DecoderTraits> decoder;
  Target target;

  /// How many frames make a full batch.
  int64_t batch_frames(int threads) const;
};

/// A model on one device: an encoder, with its quantizer if tokens are wanted, or else a decoder alone.
struct Model {
  Target target;
  std::unique_ptr<Encoder> encoder{};
  std::unique_ptr<Quantizer> quantizer{};
  std::unique_ptr<Decoder> decoder{};

  ModelTraits traits() const;
};

/// The descriptions of a model's parts. If it has a decoder, only that is loaded.
struct ModelParts {
  ModelSpec encoder;
  std::optional<ModelSpec> stats;
  std::optional<ModelSpec> quantizer;
  std::optional<ModelSpec> decoder;
};

using ModelLoader = std::function<Model(const Target&)>;

/// A model may be loaded again long after the first time. That fails if one of its files has changed in between.
ModelLoader loader_of(ModelParts parts);

}  // namespace speechtok
