#include "engine/job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/tuning.h"

namespace speechtok {
namespace {

/// Features that are given to the quantizer go in pieces of this many frames. Its context makes the cuts invisible.
constexpr int64_t kFeaturePieceFrames = 2048;

Failure not_finite(Task task, c10::ScalarType precision) {
  if (task == Task::kQuantize) return Failure("FEATURES_NOT_FINITE", "The features hold NaN, infinite or huge values.");
  const char* cure = precision == c10::kFloat ? "Check that its samples lie in [-1, 1]." : "Use --precision fp32.";
  return Failure("FEATURES_NOT_FINITE", "Its features overflowed to NaN or infinity. ", cure);
}

}  // namespace

Job::Job(const Request& request, const ModelTraits& model, int64_t max_chunk)
    : request_(request),
      model_(model),
      input_(request.read(model.encoder.sample_rate)),
      values_per_frame_(request.task == Task::kQuantize ? model.encoder.width : model.encoder.hop) {
  request_.read = nullptr;  // It may hold a copy of the encoded audio.
  if (task() != Task::kQuantize) {
    cut_clip(max_chunk);
    return;
  }
  const auto size = static_cast<int64_t>(input_.size());
  TORCH_CHECK(size > 0 && size % values_per_frame_ == 0, "the features are not whole frames");
  chunk_values_ = kFeaturePieceFrames * values_per_frame_;
  chunks_ = ops::divide_up(size, chunk_values_);
}

void Job::cut_clip(int64_t max_chunk) {
  const EncoderTraits& encoder = model_.encoder;
  samples_ = static_cast<int64_t>(input_.size());
  if (samples_ < encoder.min_samples) {
    throw Failure("AUDIO_TOO_SHORT", "It has ", samples_, " samples at ", encoder.sample_rate,
                  " Hz, but one frame takes ", encoder.min_samples, ". Pad it or leave it out.");
  }
  if (encoder.prepare) encoder.prepare(input_);
  const auto size = static_cast<int64_t>(input_.size());
  int64_t min_values = encoder.min_samples;
  chunk_values_ = max_chunk;
  if (encoder.spectral) {
    values_per_frame_ = encoder.spectral->values_per_frame;
    min_values = encoder.spectral->min_values;
    chunk_values_ = max_chunk / encoder.hop * values_per_frame_;
  }
  if (max_chunk == 0) chunk_values_ = size;
  if (encoder.piece_frames) chunk_values_ = *encoder.piece_frames * encoder.hop;
  // A tail too short for a frame is dropped. The original scripts crash on it.
  chunks_ = size / chunk_values_ + (size % chunk_values_ >= min_values ? 1 : 0);
}

int64_t Job::samples_in(int64_t chunks) const {
  return chunks == chunks_ ? samples_ : chunks * chunk_values_ * model_.encoder.hop / values_per_frame_;
}

std::span<const float> Job::chunk(int64_t index) const {
  const auto rest = input_.span().subspan((chunks_done_ + index) * chunk_values_);
  return rest.first(std::min<size_t>(rest.size(), chunk_values_));
}

void Job::complete(int64_t chunks, const Output& output, Continuation continuation) {
  if (request_.advanced && samples_ > 0)
    request_.advanced(samples_in(chunks_done_ + chunks) - samples_in(chunks_done_));
  chunks_done_ += chunks;
  continuation_ = std::move(continuation);
  Result result;
  try {
    append(output);
    if (chunks_left() > 0) return;
    result = take_result();
  } catch (...) {
    fail(Error::current());
    return;
  }
  request_.reply(std::move(result));
}

void Job::fail(Error error) {
  chunks_done_ = chunks_;
  request_.reply(std::move(error));
}

void Job::append(const Output& output) {
  bool finite = true;
  if (output.frames.defined()) {
    const auto frames = output.frames.contiguous();
    const std::span values(frames.const_data_ptr<float>(), frames.numel());
    finite = std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
    frames_.append(values);
  }
  if (output.tokens.defined()) {
    const auto tokens = output.tokens.contiguous();
    const std::span codes(tokens.const_data_ptr<int32_t>(), tokens.numel());
    finite = finite && std::ranges::find(codes, ops::NearestCode::kNoCode) == codes.end();
    tokens_.append(codes);
  }
  if (!finite) throw not_finite(task(), model_.target.precision);
}

Result Job::take_result() {
  input_ = {};
  if (frames_.size() == 0 && tokens_.size() == 0) {
    throw Failure("AUDIO_TOO_SHORT", "It is too short for one token of this model. Pad it or leave it out.");
  }
  if (task() == Task::kExtractFeatures) {
    const int64_t frames = static_cast<int64_t>(frames_.size()) / model_.encoder.width;
    return {std::move(frames_), frames, model_.encoder.width, samples_};
  }
  const int64_t codebooks = model_.quantizer ? model_.quantizer->codebooks : 1;
  const int64_t frames = static_cast<int64_t>(tokens_.size()) / codebooks;
  Buffer<int32_t> by_codebook;
  for (int64_t codebook = 0; codebook < codebooks; ++codebook) {
    const auto row = by_codebook.extend(frames);
    for (int64_t frame = 0; frame < frames; ++frame) row[frame] = tokens_.span()[frame * codebooks + codebook];
  }
  return {std::move(by_codebook), codebooks, frames, samples_, std::move(frames_)};
}

}  // namespace speechtok
