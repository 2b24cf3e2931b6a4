#include "engine/batch.h"

#include <ATen/ops/empty.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <deque>

namespace speechtok {
namespace {

/// The chunks end to end on the device. From pinned memory the copy does not block.
Packed upload(const std::vector<std::span<const float>>& chunks, c10::Device device) {
  std::vector<int64_t> offsets{0};
  for (const auto& chunk : chunks) offsets.push_back(offsets.back() + std::ssize(chunk));
  const auto staged = at::empty({offsets.back()}, at::TensorOptions(c10::kFloat).pinned_memory(device.is_cuda()));
  for (size_t index = 0; index < chunks.size(); ++index) {
    std::ranges::copy(chunks[index], staged.mutable_data_ptr<float>() + offsets[index]);
  }
  return {staged.to(device, c10::kFloat, /*non_blocking=*/true), std::move(offsets)};
}

/// All of an entry's chunks as one stretch, for a model whose results do not depend on where its input is cut.
std::span<const float> joined_chunks(const BatchEntry& entry) {
  return {entry.job->chunk(0).begin(), entry.job->chunk(entry.chunks - 1).end()};
}

bool is_last(const BatchEntry& entry) {
  return entry.chunks == entry.job->chunks_left() && entry.job->is_last();
}

/// Returns each entry's [frames, width], on the device.
std::vector<at::Tensor> encode_chunks(const Model& model, const std::vector<BatchEntry*>& entries) {
  std::vector<std::span<const float>> chunks;
  for (const BatchEntry* entry : entries) {
    for (int64_t index = 0; index < entry->chunks; ++index) chunks.push_back(entry->job->chunk(index));
  }
  std::vector<Cursor> cursors(chunks.size());
  const Packed encoded = model.encoder->encode(upload(chunks, model.target.device), cursors);
  std::vector<at::Tensor> frames;
  size_t segment = 0;
  for (const BatchEntry* entry : entries) {
    std::vector<at::Tensor> own(entry->chunks);
    for (int64_t index = 0; index < entry->chunks; ++index)
      own[index] = entry->job->own_frames(index, encoded.segment(segment++));
    frames.push_back(Packed::join(own).rows);
  }
  return frames;
}

/// The same for an encoder or a decoder that keeps a state. It takes the chunks of each entry as one piece.
std::vector<at::Tensor> run_pieces(const Model& model, const std::vector<BatchEntry*>& entries) {
  std::vector<std::span<const float>> pieces;
  std::vector<Cursor> cursors;
  for (const BatchEntry* entry : entries) {
    pieces.push_back(joined_chunks(*entry));
    cursors.push_back({entry->continuation.network, is_last(*entry)});
  }
  Packed x = upload(pieces, model.target.device);
  if (model.decoder) {
    x = model.decoder->decode(x.with(x.rows.to(c10::kInt)).in_rows_of(model.decoder->traits().codebooks), cursors);
  } else {
    x = model.encoder->encode(x, cursors);
  }
  for (size_t index = 0; index < entries.size(); ++index) entries[index]->continuation.network = cursors[index].state;
  return x.segments();
}

/// What the encoder or the decoder makes of each entry. Features that were given pass through.
std::vector<at::Tensor> frames_of(const Model& model, std::vector<BatchEntry>& batch) {
  const EncoderTraits traits = model.traits().encoder;
  std::vector<BatchEntry*> to_run;
  for (auto& entry : batch) {
    if (entry.job->task() != Task::kQuantize) to_run.push_back(&entry);
  }
  const bool keeps_state = model.decoder || traits.piece_frames;
  std::vector<at::Tensor> encoded;
  if (!to_run.empty()) encoded = keeps_state ? run_pieces(model, to_run) : encode_chunks(model, to_run);
  std::vector<at::Tensor> frames;
  auto next = encoded.begin();
  for (const auto& entry : batch) {
    const bool given = entry.job->task() == Task::kQuantize;
    frames.push_back(given ? upload({joined_chunks(entry)}, model.target.device).rows.view({-1, traits.width})
                           : *next++);
  }
  return frames;
}

/// Replaces one part of each entry's output by what `change` makes of that part of them all. It keeps the rows.
void change_together(const std::vector<BatchEntry*>& entries, at::Tensor Output::* from, at::Tensor Output::* to,
                     const std::function<at::Tensor(const at::Tensor&)>& change) {
  std::vector<BatchEntry*> present;
  std::vector<at::Tensor> parts;
  for (BatchEntry* entry : entries) {
    if (!(entry->output.*from).defined()) continue;
    present.push_back(entry);
    parts.push_back(entry->output.*from);
  }
  if (parts.empty()) return;
  const Packed joined = Packed::join(parts);
  const auto changed = joined.with(change(joined.rows)).segments();
  for (size_t index = 0; index < present.size(); ++index) present[index]->output.*to = changed[index];
}

at::Tensor start_download(const at::Tensor& rows) {
  const auto pinned = at::TensorOptions(rows.scalar_type()).pinned_memory(rows.numel() > 0);
  return at::empty(rows.sizes(), pinned).copy_(rows, /*non_blocking=*/true);
}

}  // namespace

c10::Event launch(const Model& model, std::vector<BatchEntry>& batch) {
  for (auto& entry : batch) entry.continuation = entry.job->continuation();
  const auto frames = frames_of(model, batch);
  std::vector<BatchEntry*> extracted;
  std::vector<BatchEntry*> quantized;
  std::vector<StreamPiece> pieces;
  for (size_t index = 0; index < batch.size(); ++index) {
    BatchEntry& entry = batch[index];
    if (entry.job->task() == Task::kExtractFeatures || entry.job->task() == Task::kDecode) {
      extracted.push_back(&entry);
      entry.output.frames = frames[index];
    } else {
      quantized.push_back(&entry);
      pieces.push_back({frames[index], &entry.continuation.quantizer, is_last(entry)});
    }
  }

  std::vector<BatchEntry*> with_vectors;
  if (!pieces.empty()) {
    const auto tokens = run_streamed(pieces, model.quantizer->traits().reach,
                                     [&](const Packed& windows) { return model.quantizer->quantize(windows); });
    for (size_t index = 0; index < tokens.size(); ++index) {
      quantized[index]->output.tokens = tokens[index];
      const bool has_tokens = tokens[index].defined() && tokens[index].numel() > 0;
      if (has_tokens && quantized[index]->job->wants_vectors()) with_vectors.push_back(quantized[index]);
    }
    change_together(with_vectors, &Output::tokens, &Output::frames,
                    [&](const at::Tensor& codes) { return model.quantizer->vectors(codes); });
  }

  const c10::Device device = model.target.device;
  c10::Event arrival(device.type());
  if (device.is_cpu()) return arrival;
  change_together(extracted, &Output::frames, &Output::frames, start_download);
  change_together(with_vectors, &Output::frames, &Output::frames, start_download);
  change_together(quantized, &Output::tokens, &Output::tokens, start_download);
  // Waiting for the whole stream would also wait for the batch that another lane has put behind this one.
  arrival.record(c10::impl::VirtualGuardImpl(device.type()).getStream(device));
  return arrival;
}

std::vector<Output> compute_whole(const Model& model, Task task, const std::vector<at::Tensor>& inputs,
                                  const std::function<void(Buffer<float>&)>& adjust) {
  ModelTraits traits = model.traits();
  traits.encoder.prepare = [prepare = traits.encoder.prepare, &adjust](Buffer<float>& clip) {
    if (prepare) prepare(clip);
    if (adjust) adjust(clip);
  };
  std::deque<Job> jobs;
  std::vector<BatchEntry> batch;
  for (const auto& input : inputs) {
    Request request;
    request.task = task;
    request.read = [values = input.contiguous()](int /*sample_rate*/) {
      return Buffer<float>(std::span(values.const_data_ptr<float>(), values.numel()));
    };
    Job& job = jobs.emplace_back(request, traits, Chunking{});
    batch.push_back({&job, job.chunks_left(), {}, {}});
  }
  launch(model, batch).synchronize();
  std::vector<Output> outputs(batch.size());
  std::ranges::transform(batch, outputs.begin(), &BatchEntry::output);
  return outputs;
}

}  // namespace speechtok
