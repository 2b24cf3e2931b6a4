#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "core/buffer.h"
#include "core/packed.h"
#include "core/spec.h"
#include "core/state.h"

namespace speechtok {

/// How a clip lies in memory once it has become filterbank energies. Its chunks are then cut between frames.
struct SpectralLayout {
  int64_t values_per_frame = 0;
  int64_t min_values = 0;  // A shorter chunk gives no frame.
};

/// For an encoder that takes only so many frames at once. A longer clip is run in windows that overlap by two margins,
/// and the frames in the margin at each inner edge are dropped.
struct Windows {
  int64_t frames = 0;
  int64_t margin_frames = 0;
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
  /// Set for an encoder that keeps a state. It takes a clip in pieces of any length, best of this many frames or
  /// more, and gives the frames of the whole. Any other encoder takes chunks that are independent of each other.
  std::optional<int64_t> piece_frames{};
  /// Whether it has a layer that takes one step at a time, such as an LSTM.
  bool is_recurrent = false;
  std::optional<Windows> windows{};
  /// Set for an encoder that must take a clip whole. A longer one is refused.
  std::optional<int64_t> max_seconds{};
  /// Set for an encoder that fails on a chunk of more samples.
  std::optional<int64_t> most_chunk_samples{};
  /// Whether its frames are the tokens themselves, as in an export of a whole tokenizer.
  bool gives_tokens = false;

  /// For the families that take samples, normalised or not as their settings say.
  static EncoderTraits for_waveform(const Settings& settings);
};

/// Turns audio into frames of features.
class Encoder {
 public:
  virtual ~Encoder() = default;

  virtual EncoderTraits traits() const = 0;
  /// pieces: [values] per segment, as `prepare` left them, each long enough for a frame. Returns [frames, width] per
  /// segment. An encoder with a state moves each segment's cursor on, and may hold the last few frames back until the
  /// next piece. Any other ignores the cursors.
  virtual Packed encode(const Packed& pieces, std::span<Cursor> cursors) const = 0;
};

}  // namespace speechtok
