#include "engine/chunk_plan.h"

#include <algorithm>
#include <cmath>

#include "ops/tuning.h"

namespace speechtok {

int64_t piece_samples(const EncoderTraits& encoder, const Chunking& chunking) {
  if (encoder.prepare || encoder.windows || encoder.max_seconds) return 0;
  if (encoder.piece_frames) return *encoder.piece_frames * encoder.hop;
  return chunking.overlap_seconds ? 0 : chunking.max_chunk;
}

ChunkPlan ChunkPlan::for_clip(int64_t size, const EncoderTraits& encoder, const Chunking& chunking) {
  const auto [values_per_frame, min_values] =
      encoder.spectral.value_or(SpectralLayout{encoder.hop, encoder.min_samples});
  if (encoder.windows) return in_windows(size, values_per_frame, *encoder.windows);
  const int64_t whole_frames = std::max<int64_t>(1, chunking.max_chunk / encoder.hop) * values_per_frame;
  ChunkPlan plan;
  plan.size_ = size;
  plan.values_per_frame_ = values_per_frame;
  if (encoder.piece_frames) {
    // A batch takes many of these as one piece. They are small so that it can be, while a stream is waiting.
    constexpr int64_t kChunksInPiece = 32;
    plan.step_ = ops::divide_up(*encoder.piece_frames, kChunksInPiece) * values_per_frame;
    // The end of a stream may come with no samples.
    plan.count_ = std::max<int64_t>(1, ops::divide_up(size, plan.step_));
    return plan;
  }
  if (chunking.max_chunk == 0) {
    plan.step_ = size;
  } else if (chunking.overlap_seconds) {
    plan.step_ = whole_frames;
    plan.frame_span_ = std::max(min_values, values_per_frame);
    plan.frames_ = (size - min_values) / values_per_frame + 1;
    plan.context_frames_ = ops::divide_up(std::llround(*chunking.overlap_seconds * encoder.sample_rate), encoder.hop);
  } else {
    plan.step_ = encoder.spectral ? whole_frames : chunking.max_chunk;
  }
  // A tail too short for a frame is dropped. The original scripts crash on it.
  plan.count_ = (size - min_values) / plan.step_ + 1;
  return plan;
}

ChunkPlan ChunkPlan::in_windows(int64_t size, int64_t values_per_frame, const Windows& windows) {
  const int64_t overlap = 2 * windows.margin_frames;
  ChunkPlan plan;
  plan.size_ = size;
  plan.values_per_frame_ = plan.frame_span_ = values_per_frame;
  plan.step_ = (windows.frames - overlap) * values_per_frame;
  plan.frames_ = ops::divide_up(size, values_per_frame);
  plan.context_frames_ = plan.lead_frames_ = windows.margin_frames;
  // A further window is made only if it holds the whole overlap. The s3tokenizer package also makes shorter ones, and
  // then loses frames. Wherever it loses none, these are its windows.
  plan.count_ = plan.frames_ <= windows.frames ? 1 : (plan.frames_ - overlap) / (windows.frames - overlap) + 1;
  return plan;
}

ChunkPlan ChunkPlan::for_frames(int64_t size, int64_t width, int64_t piece_frames) {
  TORCH_CHECK(size > 0 && size % width == 0, "the input is not whole frames");
  ChunkPlan plan;
  plan.size_ = size;
  plan.values_per_frame_ = width;
  plan.step_ = piece_frames * width;
  plan.count_ = ops::divide_up(size, plan.step_);
  return plan;
}

Chunk ChunkPlan::operator[](int64_t index) const {
  if (!context_frames_) return {index * step_, std::min(step_, size_ - index * step_)};
  const int64_t own = step_ / values_per_frame_;
  const int64_t own_first = index == 0 ? 0 : index * own + lead_frames_;
  const int64_t own_end = (index + 1) * own + lead_frames_;
  const int64_t first = std::max<int64_t>(0, own_first - *context_frames_);
  const int64_t end = own_end + *context_frames_;
  const int64_t stop = end >= frames_ ? size_ : (end - 1) * values_per_frame_ + frame_span_;
  return {first * values_per_frame_, stop - first * values_per_frame_, own_first - first,
          index + 1 < count_ ? std::optional(own_end - own_first) : std::nullopt};
}

}  // namespace speechtok
