#pragma once

#include <memory>
#include <string>

#include "core/decoder.h"
#include "core/encoder.h"
#include "core/quantizer.h"
#include "core/target.h"
#include "core/weights.h"

namespace speechtok {

/// How the parts of one family of models are built. A family leaves out the parts that it does not have.
struct Family {
  const char* name;  // As in lib/families.
  std::unique_ptr<Encoder> (*encoder)(const ModelSpec&, const Target&) = nullptr;
  /// The last argument is the width of the encoder's frames, for a quantizer whose file does not state one.
  std::unique_ptr<Quantizer> (*quantizer)(const ModelSpec&, const Target&, int64_t) = nullptr;
  std::unique_ptr<Decoder> (*decoder)(const ModelSpec&, const Target&) = nullptr;
};

// These three build a part by the family that its description names.
std::unique_ptr<Encoder> load_encoder(const ModelSpec& spec, const Target& target);
std::unique_ptr<Quantizer> load_quantizer(const ModelSpec& spec, const Target& target, int64_t input_width);
std::unique_ptr<Decoder> load_decoder(const ModelSpec& spec, const Target& target);

}  // namespace speechtok
