#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "encoders/encoder.h"
#include "quantizers/quantizer.h"

namespace speechtok {

struct ModelTraits {
  EncoderTraits encoder;
  std::optional<QuantizerTraits> quantizer;
  Target target;

  /// How many frames make a full batch.
  int64_t batch_frames(int threads) const;
};

/// An encoder and its quantizer on one device.
struct Model {
  Target target;
  std::unique_ptr<Encoder> encoder;
  std::unique_ptr<Quantizer> quantizer;  // Null for features alone.

  ModelTraits traits() const {
    return {encoder->traits(), quantizer ? std::optional(quantizer->traits()) : std::nullopt, target};
  }
};

struct ModelParts {
  ModelSpec encoder;
  std::optional<ModelSpec> stats;
  std::optional<ModelSpec> quantizer;
};

using ModelLoader = std::function<Model(const Target&)>;

/// A model may be loaded again long after the first time. That fails if one of its files has changed in between.
ModelLoader loader_of(ModelParts parts);

}  // namespace speechtok
