#include "engine/batch.h"

#include <ATen/ops/empty.h>

#include <algorithm>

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

/// For input whose cuts mean nothing.
std::span<const float> joined_chunks(const BatchEntry& entry) {
  return {entry.job->chunk(0).begin(), entry.job->chunk(entry.chunks - 1).end()};
}

bool is_last(const BatchEntry& entry) {
  return entry.chunks == entry.job->chunks_left();
}

/// Returns each entry's [frames, width], on the device.
std::vector<at::Tensor> encode_chunks(const Model& model, const std::vector<BatchEntry*>& entries) {
  std::vector<std::span<const float>> chunks;
  for (const BatchEntry* entry : entries) {
    for (int64_t index = 0; index < entry->chunks; ++index) chunks.push_back(entry->job->chunk(index));
  }
  const Packed encoded = model.encoder->encode(upload(chunks, model.target.device));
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

/// The same, for an encoder that carries state.
std::vector<at::Tensor> encode_pieces(const Model& model, const std::vector<BatchEntry*>& entries) {
  std::vector<std::span<const float>> pieces;
  std::vector<Carry> carries;
  for (const BatchEntry* entry : entries) {
    pieces.push_back(joined_chunks(*entry));
    carries.push_back(entry->continuation.encoder);
    carries.back().is_last = is_last(*entry);
  }
  const Packed encoded = model.encoder->continue_clips(upload(pieces, model.target.device), carries);
  for (size_t index = 0; index < entries.size(); ++index) entries[index]->continuation.encoder = carries[index];
  return encoded.segments();
}

std::vector<at::Tensor> frames_of(const Model& model, std::vector<BatchEntry>& batch) {
  const EncoderTraits traits = model.encoder->traits();
  std::vector<BatchEntry*> audio;
  for (auto& entry : batch) {
    if (entry.job->task() != Task::kQuantize) audio.push_back(&entry);
  }
  std::vector<at::Tensor> encoded;
  if (!audio.empty()) encoded = traits.piece_frames ? encode_pieces(model, audio) : encode_chunks(model, audio);
  std::vector<at::Tensor> frames;
  auto next = encoded.begin();
  for (const auto& entry : batch) {
    const bool given = entry.job->task() == Task::kQuantize;
    frames.push_back(given ? upload({joined_chunks(entry)}, model.target.device).rows.view({-1, traits.width})
                           : *next++);
  }
  return frames;
}

}  // namespace

void compute(const Model& model, std::vector<BatchEntry>& batch) {
  for (auto& entry : batch) entry.continuation = entry.job->continuation();
  const auto frames = frames_of(model, batch);
  std::vector<BatchEntry*> quantized;
  std::vector<StreamPiece> pieces;
  for (size_t index = 0; index < batch.size(); ++index) {
    BatchEntry& entry = batch[index];
    if (entry.job->task() == Task::kExtractFeatures) {
      entry.output.frames = frames[index].cpu();
    } else {
      quantized.push_back(&entry);
      pieces.push_back({frames[index], &entry.continuation.quantizer, is_last(entry)});
    }
  }
  if (pieces.empty()) return;

  const auto tokens = run_streamed(pieces, model.quantizer->traits().reach, [&](const Packed& windows) {
    const Packed codes = model.quantizer->quantize(windows);
    return codes.with(codes.rows.cpu());
  });
  for (size_t index = 0; index < tokens.size(); ++index) {
    BatchEntry& entry = *quantized[index];
    entry.output.tokens = tokens[index];
    if (entry.job->wants_vectors() && tokens[index].defined() && tokens[index].numel() > 0) {
      entry.output.frames = model.quantizer->vectors(tokens[index].to(model.target.device)).cpu();
    }
  }
}

}  // namespace speechtok
