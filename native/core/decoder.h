#pragma once

#include <cstdint>
#include <span>

#include "core/packed.h"
#include "core/state.h"

namespace speechtok {

struct DecoderTraits {
  int sample_rate = 0;
  int64_t codebooks = 0;
  /// It takes codes in pieces that are multiples of this many frames.
  int64_t piece_frames = 0;
  /// Whether it has a layer that takes one step at a time, such as an LSTM.
  bool is_recurrent = false;
};

/// Turns a codec's codes back into audio.
class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual DecoderTraits traits() const = 0;
  /// codes: int32 [frames, codebooks] per segment, with -1 in a codebook that is not used. Returns [samples] per
  /// segment, and moves each segment's cursor on. The last few frames' samples may come with the next piece.
  virtual Packed decode(const Packed& codes, std::span<Cursor> cursors) const = 0;
};

}  // namespace speechtok
