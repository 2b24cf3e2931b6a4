#include "layers/streaming.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <utility>

#include "core/profile.h"
#include "ops/parallel.h"
#include "ops/tuning.h"

namespace speechtok {
namespace {

struct ChainState : State {
  std::vector<std::shared_ptr<const State>> steps;
};

struct ContextState : State {
  ContextStream stream;
};

struct LengthState : State {
  int64_t samples = 0;
};

/// A stretch of a clip, together with the context that its own frames depend on.
struct ClipTile {
  at::Tensor input;
  int64_t context_frames;  // The frames that come before its own.
  int64_t own_frames;
  int64_t output_row;

  int64_t end_row() const { return output_row + own_frames; }
};

/// Neighbouring tiles join a group as long as it has at most `most_frames`.
std::vector<std::span<const ClipTile>> group_tiles(std::span<const ClipTile> tiles, int64_t most_frames) {
  std::vector<std::span<const ClipTile>> groups;
  while (!tiles.empty()) {
    size_t count = 1;
    while (count < tiles.size() && tiles[count].end_row() - tiles.front().output_row <= most_frames) ++count;
    groups.push_back(tiles.first(count));
    tiles = tiles.subspan(count);
  }
  return groups;
}

/// Runs each tile as if it were a clip, and writes its own frames to their rows of `output`.
void run_tiles(const LocalNetwork& network, std::span<const ClipTile> tiles, const at::Tensor& output) {
  std::vector<at::Tensor> parts(tiles.size());
  std::ranges::transform(tiles, parts.begin(), &ClipTile::input);
  const Packed frames = network.forward(Packed::join(parts));
  for (size_t index = 0; index < tiles.size(); ++index) {
    parts[index] = frames.segment(index).narrow(0, tiles[index].context_frames, tiles[index].own_frames);
  }
  auto rows = output.slice(0, tiles.front().output_row, tiles.back().end_row());
  at::cat_out(rows, parts);
}

class SteppedEncoder final : public Encoder {
 public:
  SteppedEncoder(EncoderTraits traits, StreamingStep step) : traits_(std::move(traits)), step_(std::move(step)) {}

  EncoderTraits traits() const override { return traits_; }
  Packed encode(const Packed& pieces, std::span<Cursor> cursors) const override { return step_(pieces, cursors); }

 private:
  EncoderTraits traits_;
  StreamingStep step_;
};

class SteppedDecoder final : public Decoder {
 public:
  SteppedDecoder(DecoderTraits traits, StreamingStep step) : traits_(traits), step_(std::move(step)) {}

  DecoderTraits traits() const override { return traits_; }
  Packed decode(const Packed& codes, std::span<Cursor> cursors) const override {
    return step_(codes, cursors).flattened();
  }

 private:
  DecoderTraits traits_;
  StreamingStep step_;
};

}  // namespace

StreamingStep chain(std::vector<StreamingStep> steps) {
  return [steps = std::move(steps)](const Packed& pieces, std::span<Cursor> cursors) {
    std::vector<ChainState> states;
    for (const Cursor& cursor : cursors) states.emplace_back(cursor.copy<ChainState>()).steps.resize(steps.size());
    Packed x = pieces;
    std::vector<Cursor> own(cursors.begin(), cursors.end());
    for (size_t step = 0; step < steps.size(); ++step) {
      for (size_t clip = 0; clip < own.size(); ++clip) own[clip].state = states[clip].steps[step];
      x = steps[step](x, own);
      for (size_t clip = 0; clip < own.size(); ++clip) states[clip].steps[step] = own[clip].state;
    }
    for (size_t clip = 0; clip < own.size(); ++clip) cursors[clip].advance_to(std::move(states[clip]));
    return x;
  };
}

StreamingStep in_context(Reach reach, std::function<Packed(const Packed&)> network) {
  return [reach, network = std::move(network)](const Packed& input, std::span<Cursor> cursors) {
    std::vector<ContextState> states(cursors.size());
    std::vector<StreamPiece> pieces(cursors.size());
    for (size_t clip = 0; clip < cursors.size(); ++clip) {
      states[clip] = cursors[clip].copy<ContextState>();
      pieces[clip] = {input.segment(clip), &states[clip].stream, cursors[clip].is_last};
    }
    const auto outputs = run_streamed(pieces, reach, network);
    for (size_t clip = 0; clip < cursors.size(); ++clip) cursors[clip].advance_to(std::move(states[clip]));
    // A short piece may give nothing yet.
    Packed joined{{}, {0}};
    std::vector<at::Tensor> present;
    for (const auto& output : outputs) {
      if (output.defined()) present.push_back(output);
      joined.offsets.push_back(joined.offsets.back() + (output.defined() ? output.size(0) : 0));
    }
    joined.rows = present.empty() ? input.rows.new_empty({0}) : Packed::join(present).rows;
    return joined;
  };
}

StreamingStep without_empty_pieces(StreamingStep step) {
  return [step = std::move(step)](const Packed& input, std::span<Cursor> cursors) {
    Packed filled{input.rows, {0}};
    std::vector<Cursor> own;
    for (size_t clip = 0; clip < cursors.size(); ++clip) {
      if (input.length(clip) == 0) continue;
      filled.offsets.push_back(input.offsets[clip + 1]);
      own.push_back(cursors[clip]);
    }
    if (own.empty()) return input;
    Packed output = input.with(step(filled, own).rows);
    for (size_t clip = 0, next = 0; clip < cursors.size(); ++clip) {
      if (input.length(clip) > 0) cursors[clip] = own[next++];
    }
    return output;
  };
}

Packed run_in_tiles(const LocalNetwork& network, const Packed& clips, const Target& target) {
  const Stage stage("convolutions");
  const int64_t reach = network.reach_frames;
  const int64_t reach_ahead = network.is_causal ? 0 : reach;
  const int64_t rows_per_frame = network.rows_per_frame;
  const int64_t most_frames =
      std::max(ops::codec_tile_frames(target.device) * network.frames_per_model_frame, 16 * reach);
  std::vector<ClipTile> tiles;
  Packed output{{}, {0}};
  for (const auto& clip : clips.segments()) {
    const int64_t frames = ops::divide_up(clip.size(0), rows_per_frame);
    // The tiles are of equal size, so that none is too short to be padded by reflection.
    const int64_t count = ops::divide_up(frames, most_frames);
    for (int64_t tile = 0; tile < count; ++tile) {
      const int64_t first = tile * frames / count;
      const int64_t end = (tile + 1) * frames / count;
      const int64_t start = std::max<int64_t>(0, first - reach);
      tiles.push_back({clip.slice(0, start * rows_per_frame, (end + reach_ahead) * rows_per_frame), first - start,
                       end - first, output.offsets.back() + first});
    }
    output.offsets.push_back(output.offsets.back() + frames);
  }
  output.rows = clips.rows.new_empty({output.offsets.back(), network.width}, c10::kFloat);
  // A GPU needs as many launches for a short tile as for a long one, so it takes short ones together.
  const auto groups = group_tiles(tiles, target.is_tuned_gpu() ? most_frames : 0);
  ops::for_each_tile(target, std::ssize(groups),
                     [&](int64_t index) { run_tiles(network, groups[index], output.rows); });
  return output;
}

StreamingStep in_tiles(LocalNetwork network, const Target& target) {
  // Padding by reflection looks further back at a clip's end than a convolution does elsewhere.
  const int64_t frames = network.reach_frames + (network.is_causal ? 0 : 2);
  const Reach reach{
      .stride = network.rows_per_frame, .context = frames * network.rows_per_frame, .looks_ahead = !network.is_causal};
  return in_context(reach, [network = std::move(network), target](const Packed& windows) {
    return run_in_tiles(network, windows, target);
  });
}

StreamingStep in_tiles(std::span<const LocalNetwork> networks, const Target& target) {
  std::vector<StreamingStep> steps;
  for (const auto& network : networks) steps.push_back(in_tiles(network, target));
  return chain(std::move(steps));
}

int64_t hop_of(std::span<const LocalNetwork> networks) {
  int64_t hop = 1;
  for (const auto& network : networks) hop *= network.rows_per_frame;
  return hop;
}

int64_t reach_of(std::span<const LocalNetwork> networks) {
  int64_t frames = 0;
  for (const auto& network : networks) frames = ops::divide_up(frames, network.rows_per_frame) + network.reach_frames;
  return frames;
}

Packed pad_to_multiple(const Packed& samples, int64_t hop) {
  auto clips = samples.segments();
  for (auto& clip : clips) {
    if (const int64_t rest = clip.size(0) % hop; rest > 0) clip = at::constant_pad_nd(clip, {0, hop - rest});
  }
  return Packed::join(clips);
}

StreamingStep whole_frames(int64_t hop) {
  return [hop](const Packed& samples, std::span<Cursor> cursors) {
    auto pieces = samples.segments();
    for (size_t clip = 0; clip < pieces.size(); ++clip) {
      auto state = cursors[clip].copy<LengthState>();
      state.samples += pieces[clip].size(0);
      const int64_t rest = cursors[clip].is_last ? state.samples % hop : 0;
      if (rest > 0) pieces[clip] = at::cat({pieces[clip], samples.rows.new_zeros({hop - rest})});
      cursors[clip].advance_to(std::move(state));
    }
    return Packed::join(pieces);
  };
}

std::unique_ptr<Encoder> encoder_of(EncoderTraits traits, StreamingStep step) {
  return std::make_unique<SteppedEncoder>(std::move(traits), std::move(step));
}

std::unique_ptr<Decoder> decoder_of(DecoderTraits traits, StreamingStep step) {
  return std::make_unique<SteppedDecoder>(traits, std::move(step));
}

}  // namespace speechtok
