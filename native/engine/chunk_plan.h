#pragma once

#include <cstdint>
#include <optional>

#include "core/encoder.h"

namespace speechtok {

struct Chunking {
  /// In samples. 0 takes every clip whole.
  int64_t max_chunk = 0;
  /// Without it, chunks are cut as the original scripts cut them, which loses a frame at each cut. With it, frame i is
  /// at i hops, and each chunk is run with this much more of the clip on either side.
  std::optional<double> overlap_seconds{};
};

struct Chunk {
  int64_t start = 0;  // In values of the prepared clip.
  int64_t size = 0;
  int64_t skipped_frames = 0;  // Those before the chunk's own, which are context.
  /// How many frames are the chunk's own, if context frames follow them.
  std::optional<int64_t> own_frames{};
};

/// If a clip may be given in several requests: the samples that each but the last must be a multiple of. It is 0 for an
/// encoder that needs the whole clip, or context around a chunk.
int64_t piece_samples(const EncoderTraits& encoder, const Chunking& chunking);

/// Where one input is cut.
class ChunkPlan {
 public:
  ChunkPlan() = default;
  /// size: the values of the clip as `prepare` left it, enough for a frame.
  static ChunkPlan for_clip(int64_t size, const EncoderTraits& encoder, const Chunking& chunking);
  /// For features or codes, `size` values in all. The model's state hides the cuts.
  static ChunkPlan for_frames(int64_t size, int64_t width, int64_t piece_frames);

  int64_t count() const { return count_; }
  int64_t values_per_frame() const { return values_per_frame_; }
  /// The frames before chunk `index`, to within one for each chunk.
  int64_t frames_before(int64_t index) const { return index * step_ / values_per_frame_; }
  Chunk operator[](int64_t index) const;

 private:
  static ChunkPlan in_windows(int64_t size, int64_t values_per_frame, const Windows& windows);

  int64_t size_ = 0;
  int64_t values_per_frame_ = 1;
  int64_t step_ = 0;
  int64_t count_ = 0;
  int64_t frame_span_ = 0;  // The values that one frame is made from.
  int64_t frames_ = 0;
  std::optional<int64_t> context_frames_;
  int64_t lead_frames_ = 0;  // How many more frames the first chunk has as its own than the others do.
};

}  // namespace speechtok
