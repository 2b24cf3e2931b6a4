// SNAC (Siuzdak, Grötschla and Lanzendörfer, 2024): DAC with depthwise units, codebooks of different rates, attention
// within short blocks of frames, and noise in the decoder.

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <numeric>
#include <random>

#include "families/family.h"
#include "layers/residual_vq.h"
#include "layers/rotation.h"
#include "layers/snake_network.h"
#include "ops/attention.h"
#include "ops/linear.h"

namespace speechtok {
namespace {
namespace snac {

constexpr int64_t kHeadWidth = 64;

/// Cuts each clip into blocks of frames, and lets each frame attend to its own block.
class BlockAttention {
 public:
  BlockAttention(const Weights& weights, int64_t block_frames)
      : target_(weights.target()),
        block_frames_(block_frames),
        norm_(ops::Norm::layer(weights.scope("norm"))),
        query_key_value_(weights.scope("query_key_value")),
        frequencies_(weights.read("frequencies").cpu()),
        output_(weights.scope("output")) {}

  /// x: [time, width] per segment. Returns the same shape.
  Packed operator()(const Packed& x) const {
    Packed blocks{query_key_value_(norm_(x.rows)), {0}};
    for (const int64_t end : x.offsets) {
      while (blocks.offsets.back() < end)
        blocks.offsets.push_back(std::min(end, blocks.offsets.back() + block_frames_));
    }
    Rotation(Rotation::steps_within(blocks.lengths()), frequencies_, Rotation::Pairs::kHalves, target_.device)
        .turn_queries_and_keys(blocks.rows);
    return x.with(output_.add_to(x.rows, ops::attention(blocks, x.rows.size(1) / kHeadWidth, {}, target_)));
  }

 private:
  Target target_;
  int64_t block_frames_;
  ops::Norm norm_;
  ops::Linear query_key_value_;
  at::Tensor frequencies_;
  ops::Linear output_;
};

/// In a model without attention, this step changes nothing.
StreamingStep attention_step(const Weights& weights, int64_t block_frames) {
  if (block_frames == 0) return chain({});
  return in_context({.group = block_frames}, BlockAttention(weights.scope("attention"), block_frames));
}

std::unique_ptr<Encoder> encoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  const int64_t block_frames = spec.settings.integer("window");
  const auto stages = snake_network::encoder_stages(weights, spec.settings.integers("strides"));
  const auto output = spec.settings.flag("depthwise") ? snake_network::depthwise_conv(weights.scope("output"))
                                                      : snake_network::dense_conv(weights.scope("output"));
  // A clip is padded to whole blocks of attention and whole codes of the coarsest codebook.
  const int64_t group = std::lcm(spec.settings.integer("coarsestStride"), std::max<int64_t>(1, block_frames));
  const int64_t piece_groups = ops::divide_up(piece_frames_for(reach_of(stages) + group + output.reach), group);
  return encoder_of({.sample_rate = static_cast<int>(spec.settings.integer("sampleRate")),
                     .hop = hop_of(stages),
                     .min_samples = 1,
                     .width = output.width,
                     .piece_frames = piece_groups * group},
                    chain({whole_frames(group * hop_of(stages)), in_tiles(stages, target),
                           attention_step(weights, block_frames), in_tiles(output.as_network(), target)}));
}

std::unique_ptr<Quantizer> quantizer(const ModelSpec& spec, const Target& target, int64_t /*input_width*/) {
  return std::make_unique<ProjectedQuantizer>(Weights(spec, target), spec.settings.integers("strides"));
}

/// Every recording starts from the same seed, so that a decode can be repeated.
struct NoiseState : State {  // NOLINT(bugprone-random-generator-seed)
  std::mt19937 bits;
  std::normal_distribution<float> normal;
};

/// Appends to each frame the draws that the decoder's stages will use for it. They are made here, in the order of the
/// frames, so that they do not depend on the device, nor on where pieces and tiles are cut.
StreamingStep with_noise(int64_t draws_per_frame) {
  return [draws_per_frame](const Packed& frames, std::span<Cursor> cursors) {
    const auto noise = at::empty({frames.rows.size(0), draws_per_frame}, c10::kFloat);
    for (size_t clip = 0; clip < cursors.size(); ++clip) {
      auto state = cursors[clip].copy<NoiseState>();
      const auto own = frames.with(noise).segment(clip);
      for (float& draw : std::span(own.mutable_data_ptr<float>(), own.numel())) draw = state.normal(state.bits);
      cursors[clip].advance_to(std::move(state));
    }
    return frames.with(at::cat({frames.rows, send_to(frames.rows.device(), noise)}, /*dim=*/1));
  };
}

std::unique_ptr<Decoder> decoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  const int64_t block_frames = spec.settings.integer("window");
  const ProjectedQuantizer codebooks(weights);
  snake_network::Layer input{[codebooks](const Packed& codes) { return codes.with(codebooks.vectors(codes.rows)); }};
  if (spec.settings.flag("depthwise"))
    input = input.then(snake_network::depthwise_conv(weights.scope("input.filters")));
  input = input.then(snake_network::dense_conv(weights.scope("input")));
  const snake_network::DecoderStages stages(weights, spec.settings.integers("strides"), /*fills_frames=*/true);
  const auto to_samples = [stages, width = input.width](const Packed& frames) {
    const auto latents = frames.with(frames.rows.slice(/*dim=*/1, 0, width));
    return stages(latents, /*noise=*/frames.rows.slice(/*dim=*/1, width)).in_rows_of(stages.hop());
  };
  return decoder_of({.sample_rate = static_cast<int>(spec.settings.integer("sampleRate")),
                     .codebooks = codebooks.traits().codebooks,
                     .piece_frames = piece_frames_for(input.reach + block_frames + stages.reach_frames())},
                    chain({in_tiles(input.as_network(), target), attention_step(weights, block_frames),
                           stages.noise_per_frame() > 0 ? with_noise(stages.noise_per_frame()) : chain({}),
                           in_tiles({to_samples, 1, stages.reach_frames(), stages.hop()}, target)}));
}

}  // namespace snac
}  // namespace

extern const Family kSnac{
    .name = "snac", .encoder = snac::encoder, .quantizer = snac::quantizer, .decoder = snac::decoder};

}  // namespace speechtok
