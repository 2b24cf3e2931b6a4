#include "layers/conv_front_end.h"

#include <ATen/ops/addcmul.h>
#include <ATen/ops/cat.h>

#include <algorithm>

#include "core/profile.h"
#include "ops/parallel.h"

namespace speechtok {

ConvFrontEnd::ConvFrontEnd(const Weights& weights, const Settings& settings)
    : target_(weights.target()), crop_multiple_(settings.integer("cropMultiple")) {
  const bool layer_norms = settings.text("convNorm") == "layer";
  for (const int64_t stride : settings.integers("convStrides")) {
    const auto layer = weights.scope("conv", convs_.size());
    const auto filters = layer.read("weight");
    auto bias = layer.read_optional("bias");
    if (convs_.empty() && !layer_norms) {
      time_norm_.emplace(layer.scope("norm"), filters, stride);
      bias.reset();  // The norm subtracts the mean, which cancels the bias.
    }
    // The second layer does half of the arithmetic, and later layers average out its rounding errors.
    const Target own = convs_.size() == 1 ? target_ : target_.in_16_bits();
    convs_.emplace_back(filters, bias, ops::ConvShape{.stride = stride}, own);
    norms_.push_back(layer_norms ? ops::Norm::layer(layer.scope("norm")) : ops::Norm::none(target_));
    receptive_field_ += (convs_.back().span() - 1) * hop_;
    hop_ *= stride;
  }
}

Packed ConvFrontEnd::operator()(const Packed& chunks) const {
  const Stage stage("front end");
  Packed output{{}, {0}};
  for (const int64_t length : chunks.lengths()) {
    const int64_t frames = (length - receptive_field_) / hop_ + 1;
    output.offsets.push_back(output.offsets.back() + frames - frames % crop_multiple_);
  }
  return output.with(target_.is_tuned_gpu() ? as_one_signal(chunks, output) : chunk_by_chunk(chunks, output));
}

at::Tensor ConvFrontEnd::forward(const at::Tensor& samples, const FirstNorm& first_norm) const {
  auto frames = first_norm(convs_.front()(samples.unsqueeze(1)));
  for (size_t layer = 1; layer < convs_.size(); ++layer) {
    frames = norms_[layer](convs_[layer](frames), ops::Activation::kGelu);
  }
  return frames;
}

at::Tensor ConvFrontEnd::chunk_by_chunk(const Packed& chunks, Packed output) const {
  struct Tile {
    size_t chunk;
    int64_t first;
    int64_t frames;
  };
  const int64_t tile_frames = ops::front_end_tile_frames(target_.device);
  std::vector<Tile> tiles;
  std::vector<ops::Norm> first_norms(chunks.count(), norms_.front());
  for (size_t chunk = 0; chunk < chunks.count(); ++chunk) {
    for (int64_t first = 0; first < output.length(chunk); first += tile_frames) {
      tiles.push_back({chunk, first, std::min(tile_frames, output.length(chunk) - first)});
    }
    if (!time_norm_) continue;
    const auto [scale, shift] = time_norm_->of_chunk(chunks.segment(chunk));
    first_norms[chunk] = {scale[0], shift[0], std::nullopt, target_};
  }
  output.rows = chunks.rows.new_empty({output.offsets.back(), width()});
  ops::for_each_tile(target_, std::ssize(tiles), [&](int64_t index) {
    const Tile& tile = tiles[index];
    const auto samples = chunks.segment(tile.chunk).narrow(0, tile.first * hop_, samples_for(tile.frames));
    const auto first_norm = [&](const at::Tensor& rows) {
      return first_norms[tile.chunk](rows, ops::Activation::kGelu);
    };
    output.segment(tile.chunk).narrow(0, tile.first, tile.frames).copy_(forward(samples, first_norm));
  });
  return output.rows;
}

// A GPU needs as many launches for a short chunk as for a long one, so the chunks are laid end to end. The signal is
// counted in slots of one hop, and each chunk starts a new slot, so that its frames are frames of the whole signal too.
// The frames that look across two chunks are dropped.
at::Tensor ConvFrontEnd::as_one_signal(const Packed& chunks, const Packed& output) const {
  const ops::Conv1d& first_conv = convs_.front();
  const int64_t reach_slots = ops::divide_up(receptive_field_, hop_);
  const auto zeros = chunks.rows.new_zeros({(reach_slots + 1) * hop_ + first_conv.span()});
  std::vector<at::Tensor> parts;
  std::vector<int64_t> first_slots;
  std::vector<int64_t> owners;  // The chunk of each slot.
  for (const auto& chunk : chunks.segments()) {
    const int64_t slots = ops::divide_up(chunk.size(0), hop_);
    parts.insert(parts.end(), {chunk, zeros.narrow(0, 0, slots * hop_ - chunk.size(0))});
    first_slots.push_back(std::ssize(owners));
    owners.insert(owners.end(), slots, std::ssize(first_slots) - 1);
  }
  parts.push_back(zeros);
  const auto signal = at::cat(parts);

  at::Tensor slot_owners;
  TimeNorm::Affine affine;
  if (time_norm_) {
    owners.resize(owners.size() + reach_slots);
    slot_owners = send_integers(target_.device, owners);
    affine = time_norm_->of_slots(signal, hop_, chunks.lengths(), slot_owners);
  }

  const int64_t total = first_slots.back() + output.length(output.count() - 1);
  const int64_t tile_frames = ops::divide_up(total, ops::divide_up(total, ops::front_end_tile_frames(target_.device)));
  std::vector<at::Tensor> tiles;
  for (int64_t first = 0; first < total; first += tile_frames) {
    const int64_t frames = std::min(tile_frames, total - first);
    const int64_t slots = frames - 1 + reach_slots;
    const auto first_norm = [&](const at::Tensor& rows) {
      if (!time_norm_) return norms_.front()(rows, ops::Activation::kGelu);
      const auto by_slot = [&](const at::Tensor& by_chunk) {
        return by_chunk.index_select(0, slot_owners.narrow(0, first, slots)).unsqueeze(1);
      };
      const auto scaled = at::addcmul(by_slot(affine.shift), rows.unflatten(0, {slots, -1}), by_slot(affine.scale));
      return norms_.front()(scaled.flatten(0, 1), ops::Activation::kGelu);
    };
    // These are the samples of the first convolution's windows that start in the tile's slots.
    const auto samples = signal.narrow(0, first * hop_, slots * hop_ - first_conv.shape().stride + first_conv.span());
    tiles.push_back(forward(samples, first_norm).narrow(0, 0, frames));
  }
  const auto all = Packed::join(tiles).rows;
  std::vector<at::Tensor> kept(output.count());
  for (size_t chunk = 0; chunk < kept.size(); ++chunk)
    kept[chunk] = all.narrow(0, first_slots[chunk], output.length(chunk));
  return Packed::join(kept).rows.to(c10::kFloat);
}

}  // namespace speechtok
