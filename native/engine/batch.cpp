#include "engine/batch.h"

#include <ATen/ops/empty.h>

#include <algorithm>

namespace speechtok {
namespace {

/// The entries' chunks end to end on the device, a segment for each. From pinned memory the copy does not block.
Packed upload(const std::vector<const BatchEntry*>& entries, c10::Device device) {
  std::vector<std::span<const float>> chunks;
  std::vector<int64_t> offsets{0};
  for (const BatchEntry* entry : entries) {
    for (int64_t index = 0; index < entry->chunks; ++index) {
      chunks.push_back(entry->job->chunk(index));
      offsets.push_back(offsets.back() + std::ssize(chunks.back()));
    }
  }
  const auto staged = at::empty({offsets.back()}, at::TensorOptions(c10::kFloat).pinned_memory(device.is_cuda()));
  for (size_t index = 0; index < chunks.size(); ++index) {
    std::ranges::copy(chunks[index], staged.mutable_data_ptr<float>() + offsets[index]);
  }
  return {staged.to(device, c10::kFloat, /*non_blocking=*/true), std::move(offsets)};
}

/// Returns each entry's [frames, width], on the device.
std::vector<at::Tensor> frames_of(const Model& model, const std::vector<BatchEntry>& batch) {
  std::vector<const BatchEntry*> audio;
  for (const auto& entry : batch) {
    if (entry.job->task() != Task::kQuantize) audio.push_back(&entry);
  }
  const Packed encoded = audio.empty() ? Packed{} : model.encoder->encode(upload(audio, model.target.device));
  std::vector<at::Tensor> frames;
  size_t segment = 0;
  for (const auto& entry : batch) {
    if (entry.job->task() == Task::kQuantize) {
      frames.push_back(upload({&entry}, model.target.device).rows.view({-1, model.encoder->traits().width}));
    } else {
      frames.push_back(encoded.rows.slice(0, encoded.offsets[segment], encoded.offsets[segment + entry.chunks]));
      segment += entry.chunks;
    }
  }
  return frames;
}

}  // namespace

void compute(const Model& model, std::vector<BatchEntry>& batch) {
  const auto frames = frames_of(model, batch);
  std::vector<std::pair<BatchEntry*, TokenStream::Step>> steps;
  std::vector<at::Tensor> windows;
  for (size_t index = 0; index < batch.size(); ++index) {
    BatchEntry& entry = batch[index];
    if (entry.job->task() == Task::kExtractFeatures) {
      entry.output.frames = frames[index].cpu();
      continue;
    }
    const bool is_last = entry.chunks == entry.job->chunks_left();
    auto step = entry.job->stream().advance(frames[index], is_last, model.quantizer->traits());
    entry.stream = step.next;
    if (!step.window.defined()) continue;
    windows.push_back(step.window);
    steps.emplace_back(&entry, std::move(step));
  }
  if (windows.empty()) return;

  Packed tokens = model.quantizer->quantize(Packed::join(windows));
  tokens.rows = tokens.rows.cpu();
  for (size_t index = 0; index < steps.size(); ++index) {
    const auto& [entry, step] = steps[index];
    Output& output = entry->output;
    output.tokens = tokens.segment(index).slice(0, step.first_token, step.end_token);
    if (entry->job->wants_vectors() && output.tokens.numel() > 0) {
      output.frames = model.quantizer->vectors(output.tokens.to(model.target.device)).cpu();
    }
  }
}

}  // namespace speechtok
