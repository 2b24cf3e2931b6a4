#include "engine/job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/nearest_code.h"

namespace speechtok {
namespace {

Failure not_finite(Task task) {
  if (task == Task::kQuantize) return Failure("FEATURES_NOT_FINITE", "The features hold NaN, infinite or huge values.");
  return Failure("FEATURES_NOT_FINITE",
                 "Its features overflowed to NaN or infinity. Check that its samples lie in [-1, 1].");
}

template <typename Number, typename Test>
bool all_pass(const at::Tensor& tensor, const Test& test) {
  if (!tensor.defined()) return true;
  const auto dense = tensor.contiguous();
  return std::ranges::all_of(std::span(dense.const_data_ptr<Number>(), dense.numel()), test);
}

template <typename Number>
void append_to(Buffer<Number>& buffer, const at::Tensor& tensor) {
  if (!tensor.defined()) return;
  const auto dense = tensor.contiguous();
  buffer.append(std::span(dense.const_data_ptr<Number>(), dense.numel()));
}

}  // namespace

bool Output::is_finite() const {
  return all_pass<float>(frames, [](float value) { return std::isfinite(value); }) &&
         all_pass<int32_t>(tokens, [](int32_t code) { return code != ops::NearestCode::kNoCode; });
}

Job::Job(const Request& request, const ModelTraits& model, const Chunking& chunking)
    : request_(request), model_(model), input_(request.read(model.encoder.sample_rate)) {
  if (request.stream) continuation_ = request.stream->continuation;
  request_.read = nullptr;  // It may hold a copy of the encoded audio.
  const EncoderTraits& encoder = model.encoder;
  if (task() == Task::kQuantize) {
    plan_ = ChunkPlan::for_frames(static_cast<int64_t>(input_.size()), encoder.width, /*piece_frames=*/2048);
    return;
  }
  if (const auto& decoder = model.decoder) {
    plan_ = ChunkPlan::for_frames(static_cast<int64_t>(input_.size()), decoder->codebooks, decoder->piece_frames);
    return;
  }
  samples_ = static_cast<int64_t>(input_.size());
  if (samples_ < encoder.min_samples && !request.stream) {
    throw Failure("AUDIO_TOO_SHORT", "It has ", samples_, " samples at ", encoder.sample_rate,
                  " Hz, but one frame takes ", encoder.min_samples, ". Pad it or leave it out.");
  }
  if (encoder.max_seconds && samples_ > *encoder.max_seconds * encoder.sample_rate) {
    throw Failure("AUDIO_TOO_LONG", "It lasts ", static_cast<double>(samples_) / encoder.sample_rate,
                  " s, but this model attends over a whole clip and takes at most ", *encoder.max_seconds,
                  " s. Cut it into utterances, or list its segments in a manifest.");
  }
  if (encoder.prepare) encoder.prepare(input_);
  plan_ = ChunkPlan::for_clip(static_cast<int64_t>(input_.size()), encoder, chunking);
}

bool Job::claim_for(c10::Device device) {
  if (!request_.stream) return true;
  auto& own = request_.stream->device;
  if (!own) own = device;
  return own == device;
}

int64_t Job::frames_in_chunk(int64_t index) const {
  // The pieces of an encoder with a state are whole frames, and so small that one more would count.
  const int64_t spare = model_.encoder.piece_frames ? plan_.values_per_frame() - 1 : plan_.values_per_frame();
  return std::max<int64_t>(1, (std::ssize(chunk(index)) + spare) / plan_.values_per_frame());
}

int64_t Job::samples_in(int64_t chunks) const {
  return chunks == plan_.count() ? samples_ : plan_.frames_before(chunks) * model_.encoder.hop;
}

std::span<const float> Job::chunk(int64_t index) const {
  const Chunk chunk = plan_[chunks_done_ + index];
  return input_.span().subspan(chunk.start, chunk.size);
}

at::Tensor Job::own_frames(int64_t index, const at::Tensor& frames) const {
  const Chunk chunk = plan_[chunks_done_ + index];
  auto rest = frames.slice(/*dim=*/0, chunk.skipped_frames);
  if (!chunk.own_frames) return rest;
  // With a few frames to spare for a model's own padding. Only an export can be wrong about its hop.
  const int64_t expected = frames_in_chunk(index);
  if (frames.size(0) > expected + expected / 4 + 8) {
    throw Failure("MODEL_UNSUPPORTED",
                  "This encoder gives more frames than one for each hop, so a join would lose some. ",
                  "Correct hop in its speechtok.json, or leave --chunk-overlap out.");
  }
  if (rest.size(0) < *chunk.own_frames) {
    throw Failure("MODEL_UNSUPPORTED",
                  "This encoder gives fewer frames than one for each hop, so a join would lose some. ",
                  "Raise --chunk-overlap or leave it out, and for an export check hop in its speechtok.json.");
  }
  return rest.narrow(/*dim=*/0, 0, *chunk.own_frames);
}

void Job::complete(int64_t chunks, const Output& output, Continuation continuation) {
  chunks_done_ += chunks;
  if (request_.advanced && samples_ > 0 && samples_in(chunks_done_) > samples_reported_) {
    request_.advanced(samples_in(chunks_done_) - samples_reported_);
    samples_reported_ = samples_in(chunks_done_);
  }
  continuation_ = std::move(continuation);
  Result result;
  try {
    append(output);
    if (chunks_left() > 0) return;
    result = take_result();
    if (request_.stream) request_.stream->continuation = std::exchange(continuation_, {});
  } catch (...) {
    fail(Error::current());
    return;
  }
  request_.reply(std::move(result));
}

void Job::fail(Error error) {
  chunks_done_ = plan_.count();
  request_.reply(std::move(error));
}

void Job::start_again_in_float32() {
  needs_float32_ = true;
  runs_alone = true;
  chunks_done_ = 0;
  continuation_ = request_.stream ? request_.stream->continuation : Continuation{};
  frames_ = {};
  tokens_ = {};
}

void Job::append(const Output& output) {
  if (!output.is_finite()) throw not_finite(task());
  append_to(frames_, output.frames);
  append_to(tokens_, output.tokens);
}

Result Job::take_result() {
  input_ = {};
  if (frames_.size() == 0 && tokens_.size() == 0 && !request_.stream) {
    throw Failure("AUDIO_TOO_SHORT", "It is too short for one token of this model. Pad it or leave it out.");
  }
  if (task() == Task::kExtractFeatures || task() == Task::kDecode) {
    const int64_t width = task() == Task::kDecode ? 1 : model_.encoder.width;
    const int64_t frames = static_cast<int64_t>(frames_.size()) / width;
    return {std::move(frames_), frames, width, samples_};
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
