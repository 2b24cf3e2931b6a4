#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/buffer.h"
#include "core/context_stream.h"
#include "core/packed.h"
#include "core/spec.h"
#include "core/target.h"

namespace speechtok {

/// How a clip lies in memory once it has become filterbank energies. Its chunks are then cut between frames.
struct SpectralLayout {
  int64_t values_per_frame = 0;
  int64_t min_values = 0;  // A shorter chunk gives no frame.
};

/// What the engine must know to feed an encoder.
struct EncoderTraits {
  int sample_rate = 0;
  int64_t hop = 0;          // Samples per frame.
  int64_t min_samples = 0;  // A shorter clip gives no frame.
  int64_t width = 0;
  /// What the encoder needs of the whole clip before it is cut into chunks, done in place. Reader threads call it, so
  /// it may use nothing that lives on the device. It may be empty.
  std::function<void(Buffer<float>& clip)> prepare{};
  /// Set where `prepare` leaves something other than samples.
  std::optional<SpectralLayout> spectral{};
  /// Set where a clip has no independent chunks. It goes to `continue_clips` in multiples of this many frames.
  std::optional<int64_t> piece_frames{};

  /// For the families that take samples, normalised or not as their settings say.
  static EncoderTraits for_waveform(const Settings& settings);
};

/// What an encoder with memory takes from one piece of a clip to the next. It replaces tensors and never writes to
/// them, so a copy is enough to run a piece again.
struct Carry {
  std::array<ContextStream, 2> convolutions;
  at::Tensor recurrent;  // Undefined at the start.
  bool is_last = true;   // Whether the coming piece ends its clip.
};

/// Turns chunks of audio into frames. Chunks are independent of each other.
class Encoder {
 public:
  virtual ~Encoder() = default;

  virtual EncoderTraits traits() const = 0;
  /// chunks: [values] per segment, as `prepare` left them, each enough for a frame. Returns [frames, width] per
  /// segment.
  virtual Packed encode(const Packed& chunks) const = 0;
  /// As `encode`, for the next piece of each clip, moving its carry on. The last few frames come with the next piece.
  virtual Packed continue_clips(const Packed& pieces, std::vector<Carry>& /*carries*/) const { return encode(pieces); }
};

std::unique_ptr<Encoder> load_wav2vec2(const ModelSpec& spec, const Target& target);
std::unique_ptr<Encoder> load_whisper(const ModelSpec& spec, const Target& target);
std::unique_ptr<Encoder> load_w2v_bert(const ModelSpec& spec, const Target& target);
std::unique_ptr<Encoder> load_torchscript_encoder(const ModelSpec& spec, const Target& target);
std::unique_ptr<Encoder> with_statistics(std::unique_ptr<Encoder> encoder, const ModelSpec& statistics,
                                         const Target& target);
/// For an engine whose inputs are features already.
std::unique_ptr<Encoder> load_identity(const ModelSpec& spec);

}  // namespace speechtok
