#pragma once

// A codec takes a recording in pieces, and still gives the result of the whole. It is built as a chain of steps, each
// of which keeps what it needs of the earlier pieces in a state of its own.

#include <functional>
#include <memory>
#include <vector>

#include "core/context_stream.h"
#include "core/decoder.h"
#include "core/encoder.h"
#include "core/target.h"

namespace speechtok {

/// Takes the next piece of each recording, moves the cursors on, and returns the rows that are now final. A piece may
/// have any length, and may be empty.
using StreamingStep = std::function<Packed(const Packed& pieces, std::span<Cursor> cursors)>;

/// Runs the steps one after another.
StreamingStep chain(std::vector<StreamingStep> steps);

/// Runs a network that takes whole clips on each piece, together with as much of its neighbours as it looks at.
StreamingStep in_context(Reach reach, std::function<Packed(const Packed&)> network);

/// For a step that gives a row for each row, and can't take an empty piece.
StreamingStep without_empty_pieces(StreamingStep step);

/// Layers, such as convolutions, in which an output depends only on the input near it.
struct LocalNetwork {
  /// Takes whole clips, [rows] or [rows, channels] per segment. Returns [frames, width] per segment.
  std::function<Packed(const Packed&)> forward;
  int64_t rows_per_frame = 1;
  /// How many frames on either side of its own an output depends on.
  int64_t reach_frames = 0;
  int64_t width = 0;
  /// How many of its output frames make one frame of the whole model. Tiles are sized in those.
  int64_t frames_per_model_frame = 1;
  /// Set if no output depends on a later frame, not even by padding. A tile then needs context only before it.
  bool is_causal = false;
};

/// Runs the network in overlapping tiles, since a minute at the sample rate would take 250 MB or more in each layer.
StreamingStep in_tiles(LocalNetwork network, const Target& target);
/// The same for clips that are whole.
Packed run_in_tiles(const LocalNetwork& network, const Packed& clips, const Target& target);

/// Runs networks in turn, each in tiles of its own.
StreamingStep in_tiles(std::span<const LocalNetwork> networks, const Target& target);
/// For networks that run in turn: the input rows that make a frame of the last.
int64_t hop_of(std::span<const LocalNetwork> networks);
/// For networks that run in turn: how far they look to either side, in frames of the last.
int64_t reach_of(std::span<const LocalNetwork> networks);

/// samples: [values] per segment. Appends zeros to each, up to a multiple of `hop`.
Packed pad_to_multiple(const Packed& samples, int64_t hop);
/// The step that pads a recording in that way.
StreamingStep whole_frames(int64_t hop);

/// A length for pieces that is far more than steps of this total reach hold back, so that every piece gives frames.
inline int64_t piece_frames_for(int64_t reach_frames) {
  return 256 + 4 * reach_frames;
}

std::unique_ptr<Encoder> encoder_of(EncoderTraits traits, StreamingStep step);
std::unique_ptr<Decoder> decoder_of(DecoderTraits traits, StreamingStep step);

}  // namespace speechtok
