// The Descript Audio Codec (Kumar, Seetharaman, Luebs, Kumar and Kumar, 2023).

#include "families/family.h"
#include "layers/residual_vq.h"
#include "layers/snake_network.h"

namespace speechtok {
namespace {
namespace dac {

std::unique_ptr<Encoder> encoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  auto networks = snake_network::encoder_stages(weights, spec.settings.integers("strides"));
  networks.push_back(snake_network::snake_conv(weights.scope("output")).as_network());
  const int64_t hop = hop_of(networks);
  return encoder_of({.sample_rate = static_cast<int>(spec.settings.integer("sampleRate")),
                     .hop = hop,
                     .min_samples = 1,
                     .width = networks.back().width,
                     .piece_frames = piece_frames_for(reach_of(networks))},
                    chain({whole_frames(hop), in_tiles(networks, target)}));
}

std::unique_ptr<Quantizer> quantizer(const ModelSpec& spec, const Target& target, int64_t /*input_width*/) {
  return std::make_unique<ProjectedQuantizer>(Weights(spec, target));
}

std::unique_ptr<Decoder> decoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  const auto& strides = spec.settings.integers("strides");
  const ProjectedQuantizer codebooks(weights);
  const auto input = snake_network::dense_conv(weights.scope("input"));
  const snake_network::DecoderStages stages(weights, strides, /*fills_frames=*/false);
  const int64_t hop = stages.hop();
  const int64_t reach_frames = input.reach + stages.reach_frames();
  int64_t missing_samples = 0;
  for (const int64_t stride : strides) missing_samples = missing_samples * stride + stride % 2;

  // Tiles work in whole frames, so the last frame is filled up here. The filler is cut off at the recording's end.
  const auto forward = [codebooks, input, stages, hop](const Packed& codes) {
    return pad_to_multiple(stages(input.forward(codes.with(codebooks.vectors(codes.rows)))), hop).in_rows_of(hop);
  };
  const auto cut_filler = [missing_samples](const Packed& frames, std::span<Cursor> cursors) {
    auto clips = frames.flattened().segments();
    for (size_t index = 0; index < clips.size(); ++index) {
      const int64_t length = clips[index].size(0) - (cursors[index].is_last ? missing_samples : 0);
      clips[index] = clips[index].narrow(0, 0, length).unsqueeze(1);
    }
    return Packed::join(clips);
  };
  return decoder_of({.sample_rate = static_cast<int>(spec.settings.integer("sampleRate")),
                     .codebooks = codebooks.traits().codebooks,
                     .piece_frames = piece_frames_for(reach_frames)},
                    chain({in_tiles({forward, 1, reach_frames, hop}, target), cut_filler}));
}

}  // namespace dac
}  // namespace

extern const Family kDac{.name = "dac", .encoder = dac::encoder, .quantizer = dac::quantizer, .decoder = dac::decoder};

}  // namespace speechtok
