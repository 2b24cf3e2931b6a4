#pragma once

#include "encoders/encoder.h"

namespace speechtok {

/// From samples to the frames that EnCodec's codebooks quantize.
std::unique_ptr<Encoder> load_encodec_encoder(const ModelSpec& spec, const Target& target);

/// From codes to samples, in an encoder's place. It takes [frames, codebooks], flat, with the codebook's size standing
/// for no code, and each of its frames is one hop of samples.
std::unique_ptr<Encoder> load_encodec_decoder(const ModelSpec& spec, const Target& target);

}  // namespace speechtok
