#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "engine/chunk_plan.h"
#include "engine/model.h"
#include "engine/request.h"

namespace speechtok {

/// What came of some of a job's chunks, on the CPU. Either may be undefined.
struct Output {
  at::Tensor tokens;  // [frames, codebooks]
  at::Tensor frames;  // The features or the tokens' vectors, [frames, width]; or decoded [samples].

  /// False if it holds NaN or infinity, or a token that stands for such a frame.
  bool is_finite() const;
};

/// What the model keeps of a job between its batches.
struct Continuation {
  std::shared_ptr<const State> network;  // That of the encoder or the decoder.
  ContextStream quantizer;
};

/// What the model keeps of a recording between the requests for its pieces.
struct Stream {
  Continuation continuation;
  /// The device that the continuation lies on, from the first piece on.
  std::optional<c10::Device> device;
};

/// A request on its way through the engine: its input cut into chunks, and its result so far.
class Job {
 public:
  /// Reads the input and does what needs the whole clip.
  Job(const Request& request, const ModelTraits& model, const Chunking& chunking);

  Task task() const { return request_.task; }
  bool wants_vectors() const { return request_.with_vectors; }
  Urgency urgency() const { return request_.urgency; }
  /// Whether its last chunk ends the recording.
  bool is_last() const { return request_.is_last; }
  /// A stream stays on the device that took its first piece. Returns false if that is another.
  bool claim_for(c10::Device device);
  bool cancelled() const { return *request_.cancelled; }

  /// The chunks still to run. The next is number 0.
  int64_t chunks_left() const { return plan_.count() - chunks_done_; }
  std::span<const float> chunk(int64_t index) const;
  /// Takes the context off what the encoder made of that chunk.
  at::Tensor own_frames(int64_t index, const at::Tensor& frames) const;
  /// An estimate, which is close enough for sizing batches.
  int64_t frames_in_chunk(int64_t index) const;
  int64_t frames() const { return static_cast<int64_t>(input_.size()) / plan_.values_per_frame() + 1; }

  const Continuation& continuation() const { return continuation_; }

  /// Takes the output of the next `chunks` chunks. Replies after the last.
  void complete(int64_t chunks, const Output& output, Continuation continuation);
  void fail(Error error);

  /// Drops the result so far, after a value was too large for fp16. From then on the job runs alone.
  void start_again_in_float32();
  bool needs_float32() const { return needs_float32_; }

  /// Set after its batch failed for a reason that another job in the batch may have caused.
  bool runs_alone = false;

 private:
  /// The share of the clip's samples that its first `chunks` chunks stand for.
  int64_t samples_in(int64_t chunks) const;
  void append(const Output& output);
  Result take_result();

  Request request_;
  ModelTraits model_;
  Buffer<float> input_;
  int64_t samples_ = 0;  // The clip's length before it was prepared.
  ChunkPlan plan_;
  int64_t chunks_done_ = 0;
  int64_t samples_reported_ = 0;
  bool needs_float32_ = false;
  Continuation continuation_;
  Buffer<float> frames_;
  Buffer<int32_t> tokens_;  // [frames, codebooks]
};

}  // namespace speechtok
