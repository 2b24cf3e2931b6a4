// EnCodec (Défossez, Copet, Synnaeve and Adi, 2022). Its encoder and its decoder have one shape: convolutions, an LSTM
// with a skip connection, an ELU, and more convolutions.

#include "codecs/encodec.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "codecs/seanet.h"
#include "core/profile.h"
#include "ops/lstm.h"
#include "ops/parallel.h"
#include "quantizers/quantizer.h"

namespace speechtok {
namespace {

/// A stretch of a clip, with the context that its own frames look at.
struct Tile {
  at::Tensor input;
  int64_t context_frames;  // Those before its own.
  int64_t own_frames;
  int64_t output_row;

  int64_t end_row() const { return output_row + own_frames; }
};

/// The convolutions on one side of the LSTM.
struct Side {
  /// Takes whole clips, [rows] or [rows, channels] per segment, to [frames, width] per segment.
  std::function<Packed(const Packed&)> forward;
  int64_t rows_per_frame = 1;
  int64_t reach_frames = 0;  // On either side.
  int64_t width = 0;

  /// Padding by reflection looks further back at a clip's end than a convolution does elsewhere.
  Reach reach() const { return {rows_per_frame, (reach_frames + 2) * rows_per_frame}; }

  /// In overlapping tiles, each run as if it were a clip: at the sample rate, a minute takes 250 MB a layer.
  Packed operator()(const Packed& clips, const Target& target) const {
    const int64_t most_frames = std::max(ops::codec_tile_frames(target.device), 16 * reach_frames);
    std::vector<Tile> tiles;
    Packed output{{}, {0}};
    for (const auto& clip : clips.segments()) {
      const int64_t frames = ops::divide_up(clip.size(0), rows_per_frame);
      // Of equal size, so that none is too short to mirror.
      const int64_t count = ops::divide_up(frames, most_frames);
      for (int64_t tile = 0; tile < count; ++tile) {
        const int64_t first = tile * frames / count;
        const int64_t end = (tile + 1) * frames / count;
        const int64_t start = std::max<int64_t>(0, first - reach_frames);
        tiles.push_back({clip.slice(0, start * rows_per_frame, (end + reach_frames) * rows_per_frame), first - start,
                         end - first, output.offsets.back() + first});
      }
      output.offsets.push_back(output.offsets.back() + frames);
    }
    output.rows = clips.rows.new_empty({output.offsets.back(), width});
    // A GPU needs as many launches for a short tile as for a long one, so it takes short ones together.
    const auto groups = group(tiles, target.is_tuned_gpu() ? most_frames : 0);
    ops::for_each_tile(target, std::ssize(groups), [&](int64_t index) { run(groups[index], output.rows); });
    return output;
  }

  /// Neighbours join a group while it has at most `most_frames`.
  static std::vector<std::span<const Tile>> group(std::span<const Tile> tiles, int64_t most_frames) {
    std::vector<std::span<const Tile>> groups;
    while (!tiles.empty()) {
      size_t count = 1;
      while (count < tiles.size() && tiles[count].end_row() - tiles.front().output_row <= most_frames) ++count;
      groups.push_back(tiles.first(count));
      tiles = tiles.subspan(count);
    }
    return groups;
  }

  void run(std::span<const Tile> tiles, const at::Tensor& output) const {
    std::vector<at::Tensor> parts(tiles.size());
    std::ranges::transform(tiles, parts.begin(), &Tile::input);
    const Packed frames = forward(Packed::join(parts));
    for (size_t index = 0; index < tiles.size(); ++index) {
      parts[index] = frames.segment(index).narrow(0, tiles[index].context_frames, tiles[index].own_frames);
    }
    auto rows = output.slice(0, tiles.front().output_row, tiles.back().end_row());
    at::cat_out(rows, parts);
  }
};

class Seanet final : public Encoder {
 public:
  Seanet(Side before, const Weights& weights, const Settings& settings, Side after)
      : target_(weights.target()),
        sample_rate_(static_cast<int>(settings.integer("sampleRate"))),
        sides_{std::move(before), std::move(after)},
        lstm_(weights.scope("lstm"), settings.integer("lstmLayers")) {}

  EncoderTraits traits() const override {
    const auto& [before, after] = sides_;
    // Far more than both sides hold back, so that every piece yields frames.
    const int64_t piece_frames = 256 + 4 * (before.reach_frames + after.reach_frames);
    return {.sample_rate = sample_rate_,
            .hop = before.rows_per_frame,
            .min_samples = 1,
            .width = after.width,
            .piece_frames = piece_frames};
  }

  Packed encode(const Packed& clips) const override {
    std::vector<Carry> carries(clips.count());
    return continue_clips(clips, carries);
  }

  Packed continue_clips(const Packed& pieces, std::vector<Carry>& carries) const override {
    const Packed x = convolve(/*side=*/0, pieces, carries);
    std::vector<at::Tensor> states(carries.size());
    for (size_t index = 0; index < carries.size(); ++index) states[index] = carries[index].recurrent;
    const auto remembered = ops::Norm::none(target_)(lstm_(x, states).add_(x.rows), ops::Activation::kElu);
    for (size_t index = 0; index < carries.size(); ++index) carries[index].recurrent = states[index];
    return convolve(/*side=*/1, x.with(remembered), carries);
  }

 private:
  Packed convolve(size_t side, const Packed& input, std::vector<Carry>& carries) const {
    const Stage stage("convolutions");
    std::vector<StreamPiece> pieces(input.count());
    for (size_t index = 0; index < input.count(); ++index) {
      pieces[index] = {input.segment(index), &carries[index].convolutions.at(side), carries[index].is_last};
    }
    return Packed::join(run_streamed(pieces, sides_.at(side).reach(),
                                     [&](const Packed& windows) { return sides_.at(side)(windows, target_); }));
  }

  Target target_;
  int sample_rate_;
  std::array<Side, 2> sides_;
  ops::Lstm lstm_;
};

Side samples_to_frames(const Weights& weights, const Settings& settings) {
  const seanet::Conv input(weights.scope("input"), settings);
  std::vector<std::pair<seanet::Units, seanet::Conv>> stages;
  int64_t hop = 1;
  int64_t reach_samples = input.reach();
  for (const int64_t stride : settings.integers("strides")) {
    const auto stage = weights.scope("stages", stages.size());
    const auto& [units, downsample] =
        stages.emplace_back(seanet::Units(stage, settings), seanet::Conv(stage.scope("resample"), settings, stride));
    reach_samples += (units.reach() + downsample.reach()) * hop;
    hop *= stride;
  }
  const auto forward = [input, stages](const Packed& samples) {
    Packed x = input(samples.with(samples.rows.unsqueeze(1)));
    for (const auto& [units, downsample] : stages) x = downsample(units(x));
    return x;
  };
  return {forward, hop, ops::divide_up(reach_samples, hop), stages.back().second.out_width()};
}

Side frames_to_latents(const Weights& weights, const Settings& settings) {
  const seanet::Conv output(weights.scope("output"), settings);
  return {[output](const Packed& frames) { return output(frames); }, 1, output.reach(), output.out_width()};
}

Side codes_to_frames(const Weights& weights, const Settings& settings) {
  auto codebooks = read_codebooks(weights);
  for (auto& codebook : codebooks) codebook = at::constant_pad_nd(codebook, {0, 0, 0, 1});
  const ops::NearestCode table(std::move(codebooks), weights.target());
  const seanet::Conv input(weights.scope("input"), settings);
  const auto forward = [table, input](const Packed& flat) {
    const Packed codes = flat.in_rows_of(table.codebooks());
    return input(codes.with(table.look_up(codes.rows.to(c10::kInt))));
  };
  return {forward, table.codebooks(), input.reach(), input.out_width()};
}

Side frames_to_samples(const Weights& weights, const Settings& settings) {
  std::vector<std::pair<seanet::Upsample, seanet::Units>> stages;
  int64_t hop = 1;
  int64_t reach_rows = 0;  // At the rate reached so far.
  for (const int64_t stride : settings.integers("strides")) {
    const auto stage = weights.scope("stages", stages.size());
    stages.emplace_back(seanet::Upsample(stage.scope("resample"), settings, stride), seanet::Units(stage, settings));
    reach_rows = (reach_rows + 1) * stride + stages.back().second.reach();
    hop *= stride;
  }
  const seanet::Conv output(weights.scope("output"), settings);
  const auto forward = [stages, output, hop](Packed x) {
    for (const auto& [upsample, units] : stages) x = units(upsample(x));
    return output(x).in_rows_of(hop);
  };
  return {forward, 1, ops::divide_up(reach_rows + output.reach(), hop), hop};
}

}  // namespace

std::unique_ptr<Encoder> load_encodec_encoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  return std::make_unique<Seanet>(samples_to_frames(weights, spec.settings), weights, spec.settings,
                                  frames_to_latents(weights, spec.settings));
}

std::unique_ptr<Encoder> load_encodec_decoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  return std::make_unique<Seanet>(codes_to_frames(weights, spec.settings), weights, spec.settings,
                                  frames_to_samples(weights, spec.settings));
}

}  // namespace speechtok
