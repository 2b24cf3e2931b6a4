#include "programs/conv_chains.h"

#include <ATen/ops/cat.h>

#include <algorithm>

#include "core/profile.h"
#include "ops/parallel.h"
#include "ops/tuning.h"

namespace speechtok::programs {
namespace {

struct Chain {
  std::vector<WindowedLayer> layers;
  std::vector<size_t> joined;  // The places of the replacements after the first.
  size_t last_call = 0;
  int64_t span = 1;  // These two are of all the layers together.
  int64_t hop = 1;

  void add(const Replacement& replacement, const WindowedLayer& layer) {
    layers.push_back(layer);
    last_call = replacement.last_call;
    span += (layer.span - 1) * hop;
    hop *= layer.stride;
  }
};

bool swaps_channels_and_time(const Call& call) {
  if (call.op != "aten::transpose" || call.arguments != 3) return false;
  // Of [batch, channels, time], as 1 and 2 or counted from the end.
  const auto axis = [&](size_t index) {
    const auto value = call.constant(index);
    return value && value->isInt() && value->toInt() > -3 ? (value->toInt() % 3 + 3) % 3 : 0;
  };
  return axis(1) + axis(2) == 3;
}

Chain chain_from(const Replacement& first, const WindowedLayer& first_layer, const std::vector<Call>& calls,
                 const std::map<size_t, Replacement>& replacements) {
  constexpr int64_t kLongest = int64_t{1} << 16;
  Chain chain;
  chain.add(first, first_layer);
  bool has_channels_last = false;
  for (auto user = calls[first.last_call].only_user(); user && std::max(chain.span, chain.hop) < kLongest;) {
    const auto next = replacements.find(*user);
    const bool is_replaced = next != replacements.end();
    if (const auto& layer = is_replaced ? next->second.windowed : std::nullopt) {
      if (layer->has_channels_last != has_channels_last) break;
      chain.add(next->second, *layer);
      chain.joined.push_back(*user);
    } else if (swaps_channels_and_time(calls[*user])) {
      has_channels_last = !has_channels_last;
    } else if (!is_replaced || !next->second.changes_nothing) {
      break;
    }
    user = calls[is_replaced ? next->second.last_call : *user].only_user();
  }
  return chain;
}

/// input: [batch, channels, time], or without the batch. The result has the axes that the chain's last layer gives.
at::Tensor run_in_tiles(const Chain& chain, const at::Tensor& input, const Target& target) {
  const Stage stage("convolutions");
  const auto batch = input.dim() == 2 ? input.unsqueeze(0) : input;
  TORCH_CHECK(batch.dim() == 3 && batch.is_floating_point(), "a convolution is given a tensor of another kind");
  TORCH_CHECK(batch.size(2) >= chain.span, "the input is shorter than a convolution's kernel");
  const int64_t frames = (batch.size(2) - chain.span) / chain.hop + 1;
  const int64_t per_clip = ops::divide_up(frames, ops::front_end_tile_frames(target.device));
  std::vector<at::Tensor> tiles(batch.size(0) * per_clip);
  ops::for_each_tile(target, std::ssize(tiles), [&](int64_t index) {
    const int64_t first = index % per_clip * frames / per_clip;
    const int64_t count = (index % per_clip + 1) * frames / per_clip - first;
    auto rows = batch[index / per_clip].t().narrow(0, first * chain.hop, (count - 1) * chain.hop + chain.span);
    for (const WindowedLayer& layer : chain.layers) rows = layer.of_rows(rows);
    tiles[index] = rows;
  });
  auto output = at::cat(tiles).unflatten(0, {batch.size(0), frames});
  if (!chain.layers.back().has_channels_last) output = output.transpose(1, 2);
  return input.dim() == 2 ? output.squeeze(0) : output;
}

}  // namespace

void join_conv_chains(const std::vector<Call>& calls, std::map<size_t, Replacement>& replacements, bool keeps_strides,
                      const Target& target) {
  for (auto& [place, first] : replacements) {
    if (!first.windowed || first.windowed->has_channels_last) continue;
    const Chain chain = chain_from(first, *first.windowed, calls, replacements);
    // With a short hop a tile has too few rows, and with a long span the tiles repeat too much of each other.
    if (chain.joined.empty() || chain.hop < 16 || chain.span > 4 * chain.hop) continue;
    first.last_call = chain.last_call;
    first.run = [chain, keeps_strides, target](const std::vector<at::Tensor>& inputs) {
      const auto output = run_in_tiles(chain, inputs.at(0), target);
      return keeps_strides ? output.contiguous() : output;
    };
    for (const size_t joined : chain.joined) replacements.erase(joined);
  }
}

}  // namespace speechtok::programs
