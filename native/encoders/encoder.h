#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/packed.h"
#include "core/spec.h"
#include "core/target.h"

namespace speechtok {

/// What the engine must know to feed an encoder.
struct EncoderTraits {
  int sample_rate = 0;
  int64_t hop = 0;          // Samples per frame.
  int64_t min_samples = 0;  // A shorter chunk gives no frame.
  int64_t width = 0;
  /// Set where the whole clip is brought to zero mean and unit variance before it is cut into chunks.
  std::optional<double> normalize_epsilon;

  /// With the two traits that every family takes from its settings.
  static EncoderTraits from(const Settings& settings) {
    EncoderTraits traits;
    traits.sample_rate = static_cast<int>(settings.integer("sampleRate"));
    if (settings.flag("normalize")) traits.normalize_epsilon = settings.number("normalizeEps");
    return traits;
  }
};

/// Turns chunks of audio into frames. Chunks are independent of each other.
class Encoder {
 public:
  virtual ~Encoder() = default;

  virtual EncoderTraits traits() const = 0;
  /// chunks: [samples] per segment, none under `min_samples`. Returns [frames, width] per segment.
  virtual Packed encode(const Packed& chunks) const = 0;
};

std::unique_ptr<Encoder> load_wav2vec2(const ModelSpec& spec, const Target& target);
std::unique_ptr<Encoder> load_torchscript_encoder(const ModelSpec& spec, const Target& target);

}  // namespace speechtok
