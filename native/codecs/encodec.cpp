// EnCodec (Défossez, Copet, Synnaeve and Adi, 2022). Its encoder and its decoder have one shape: convolutions, an LSTM
// with a skip connection, an ELU, and more convolutions.

#include "codecs/encodec.h"

#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "codecs/seanet.h"
#include "core/profile.h"
#include "ops/lstm.h"
#include "ops/parallel.h"
#include "quantizers/quantizer.h"

namespace speechtok {
namespace {

/// The convolutions on one side of the LSTM.
struct Side {
  /// [rows] or [rows, channels] of a whole clip, to [frames, width].
  std::function<at::Tensor(const at::Tensor&)> forward;
  int64_t rows_per_frame = 1;
  int64_t reach_frames = 0;  // On either side.
  int64_t width = 0;

  /// Padding by reflection looks further back at a clip's end than a convolution does elsewhere.
  Reach reach() const { return {rows_per_frame, (reach_frames + 2) * rows_per_frame}; }

  /// In overlapping tiles, each run as if it were a clip: at the sample rate, a minute takes 250 MB a layer.
  Packed operator()(const Packed& clips, const Target& target) const {
    struct Tile {
      size_t clip;
      int64_t first;
      int64_t end;
    };
    const int64_t most_frames = std::max(ops::codec_tile_frames(target.device), 16 * reach_frames);
    std::vector<Tile> tiles;
    Packed output{{}, {0}};
    for (size_t clip = 0; clip < clips.count(); ++clip) {
      const int64_t frames = ops::divide_up(clips.length(clip), rows_per_frame);
      // Of equal size, so that none is too short to mirror.
      const int64_t count = ops::divide_up(frames, most_frames);
      for (int64_t tile = 0; tile < count; ++tile)
        tiles.push_back({clip, tile * frames / count, (tile + 1) * frames / count});
      output.offsets.push_back(output.offsets.back() + frames);
    }
    output.rows = clips.rows.new_empty({output.offsets.back(), width});
    ops::for_each_tile(target, std::ssize(tiles), [&](int64_t index) {
      const auto [clip, first, end] = tiles[index];
      const int64_t start = std::max<int64_t>(0, first - reach_frames);
      const auto frames =
          forward(clips.segment(clip).slice(0, start * rows_per_frame, (end + reach_frames) * rows_per_frame));
      output.segment(clip).slice(0, first, end).copy_(frames.slice(0, first - start, end - start));
    });
    return output;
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
  const auto forward = [input, stages](const at::Tensor& samples) {
    auto x = input(samples.unsqueeze(1));
    for (const auto& [units, downsample] : stages) x = downsample(units(x));
    return x;
  };
  return {forward, hop, ops::divide_up(reach_samples, hop), stages.back().second.out_width()};
}

Side frames_to_latents(const Weights& weights, const Settings& settings) {
  const seanet::Conv output(weights.scope("output"), settings);
  return {[output](const at::Tensor& frames) { return output(frames); }, 1, output.reach(), output.out_width()};
}

Side codes_to_frames(const Weights& weights, const Settings& settings) {
  auto codebooks = read_codebooks(weights);
  for (auto& codebook : codebooks) codebook = at::constant_pad_nd(codebook, {0, 0, 0, 1});
  const ops::NearestCode table(std::move(codebooks), weights.target());
  const seanet::Conv input(weights.scope("input"), settings);
  const auto forward = [table, input](const at::Tensor& codes) {
    return input(table.look_up(codes.view({-1, table.codebooks()}).to(c10::kInt)));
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
  const auto forward = [stages, output, hop](at::Tensor x) {
    for (const auto& [upsample, units] : stages) x = units(upsample(x));
    return output(x).reshape({-1, hop});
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
