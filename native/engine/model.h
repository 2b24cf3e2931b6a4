#pragma once

#include <memory>
#include <optional>

#include "encoders/encoder.h"
#include "quantizers/quantizer.h"

namespace speechtok {

struct ModelTraits {
  EncoderTraits encoder;
  std::optional<QuantizerTraits> quantizer;
  Target target;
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

Model load_model(const ModelParts& parts, const Target& target);

}  // namespace speechtok
