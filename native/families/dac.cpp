// The Descript Audio Codec (Kumar, Seetharaman, Luebs, Kumar and Kumar, 2023). It is convolutions and Snake activations
// alone, so a frame depends only on the few frames around it. Every convolution is centred, and padded with zeros.

#include <utility>

#include "families/family.h"
#include "layers/residual_vq.h"
#include "layers/streaming.h"
#include "ops/conv.h"
#include "ops/snake.h"
#include "ops/transposed_conv.h"

namespace speechtok {
namespace {
namespace dac {

/// The rows on either side that a stride's convolution is padded with, and that a transposed one is trimmed by.
int64_t margin_of(int64_t stride) {
  return ops::divide_up(stride, 2);
}

ops::Conv1d read_conv(const Weights& weights, int64_t stride = 1, int64_t dilation = 1) {
  const auto weight = weights.read_folded_weight();
  const int64_t margin = stride > 1 ? margin_of(stride) : weight.size(2) / 2 * dilation;
  const ops::ConvShape shape{.stride = stride, .dilation = dilation, .pad_before = margin, .pad_after = margin};
  return {weight, weights.read("bias"), shape, weights.target()};
}

/// A Snake, and then a convolution.
struct SnakeConv {
  explicit SnakeConv(const Weights& weights, int64_t stride = 1, int64_t dilation = 1)
      : snake(weights.read("alpha"), weights.target()), conv(read_conv(weights, stride, dilation)) {}

  Packed operator()(const Packed& x, const at::Tensor& residual = {}) const {
    return conv(x.with(snake(x.rows)), ops::Activation::kNone, residual);
  }

  int64_t reach() const { return conv.shape().pad_before; }

  ops::Snake snake;
  ops::Conv1d conv;
};

/// The three residual units of a stage.
class Units {
 public:
  explicit Units(const Weights& stage) {
    for (const int64_t dilation : {1, 3, 9}) {
      const auto unit = stage.scope("units", units_.size());
      units_.emplace_back(SnakeConv(unit.scope("dilated"), /*stride=*/1, dilation), SnakeConv(unit.scope("pointwise")));
      reach_ += units_.back().first.reach();
    }
  }

  /// x: [time, channels] per segment. Returns the same shape.
  Packed operator()(Packed x) const {
    for (const auto& [dilated, pointwise] : units_) x = pointwise(dilated(x), /*residual=*/x.rows);
    return x;
  }

  /// The rows on either side that an output depends on.
  int64_t reach() const { return reach_; }

 private:
  std::vector<std::pair<SnakeConv, SnakeConv>> units_;
  int64_t reach_ = 0;
};

/// All but the last stage. These take most of the time, and look only about one frame to either side.
LocalNetwork early_stages(const Weights& weights, const std::vector<int64_t>& strides) {
  const auto input = read_conv(weights.scope("input"));
  std::vector<std::pair<Units, SnakeConv>> stages;
  int64_t hop = 1;
  int64_t reach_samples = input.shape().pad_before;
  for (size_t index = 0; index + 1 < strides.size(); ++index) {
    const auto stage = weights.scope("stages", index);
    const auto& [units, downsample] =
        stages.emplace_back(Units(stage), SnakeConv(stage.scope("resample"), strides[index]));
    reach_samples += (units.reach() + downsample.reach()) * hop;
    hop *= strides[index];
  }
  const auto forward = [input, stages](const Packed& samples) {
    Packed x = input(samples.with(samples.rows.unsqueeze(1)));
    for (const auto& [units, downsample] : stages) x = downsample(units(x));
    return x;
  };
  const int64_t width = stages.empty() ? input.out_width() : stages.back().second.conv.out_width();
  return {forward, hop, ops::divide_up(reach_samples, hop), width, /*frames_per_model_frame=*/strides.back()};
}

/// The last stage looks much further. It is tiled apart, so that the early stages need not compute its context twice.
LocalNetwork last_stage(const Weights& weights, const std::vector<int64_t>& strides) {
  const auto stage = weights.scope("stages", strides.size() - 1);
  const int64_t stride = strides.back();
  const Units units(stage);
  const SnakeConv downsample(stage.scope("resample"), stride);
  const SnakeConv output(weights.scope("output"));
  const auto forward = [units, downsample, output](const Packed& x) { return output(downsample(units(x))); };
  const int64_t reach = ops::divide_up(units.reach() + downsample.reach(), stride) + output.reach();
  return {forward, stride, reach, output.conv.out_width()};
}

std::unique_ptr<Encoder> encoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  const LocalNetwork early = early_stages(weights, spec.settings.integers("strides"));
  const LocalNetwork last = last_stage(weights, spec.settings.integers("strides"));
  const int64_t hop = early.rows_per_frame * last.rows_per_frame;
  return encoder_of({.sample_rate = static_cast<int>(spec.settings.integer("sampleRate")),
                     .hop = hop,
                     .min_samples = 1,
                     .width = last.width,
                     .piece_frames = piece_frames_for(early.reach_frames + last.reach_frames)},
                    chain({whole_frames(hop), in_tiles(early, target), in_tiles(last, target)}));
}

std::unique_ptr<Quantizer> quantizer(const ModelSpec& spec, const Target& target, int64_t /*input_width*/) {
  return std::make_unique<ProjectedQuantizer>(Weights(spec, target));
}

struct DecoderStage {
  DecoderStage(const Weights& stage, int64_t stride)
      : snake(stage.read("resample.alpha"), stage.target()),
        upsample(stage.scope("resample").read_folded_weight(), stage.read("resample.bias"), margin_of(stride),
                 margin_of(stride), stage.target()),
        units(stage) {}

  Packed operator()(const Packed& x) const { return units(upsample(x.with(snake(x.rows)))); }

  ops::Snake snake;
  ops::TransposedConv upsample;
  Units units;
};

std::unique_ptr<Decoder> decoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  const ProjectedQuantizer codebooks(weights);
  const auto input = read_conv(weights.scope("input"));
  std::vector<DecoderStage> stages;
  int64_t hop = 1;
  int64_t reach_rows = input.shape().pad_before;  // At the rate that has been reached so far.
  int64_t missing_rows = 0;                       // An odd stride gives one row less than length * stride.
  for (const int64_t stride : spec.settings.integers("strides")) {
    const DecoderStage& stage = stages.emplace_back(weights.scope("stages", stages.size()), stride);
    reach_rows = (reach_rows + 1) * stride + stage.units.reach();
    missing_rows = missing_rows * stride + stride % 2;
    hop *= stride;
  }
  const SnakeConv output(weights.scope("output"));
  const int64_t reach_frames = ops::divide_up(reach_rows + output.reach(), hop);

  // Tiles work in whole frames, so the last frame is filled up here. The filler is cut off at the recording's end.
  const auto forward = [codebooks, input, stages, output, hop](const Packed& codes) {
    Packed x = input(codes.with(codebooks.vectors(codes.rows)));
    for (const DecoderStage& stage : stages) x = stage(x);
    x = output(x);
    return pad_to_multiple(x.with(x.rows.tanh()).flattened(), hop).in_rows_of(hop);
  };
  const auto cut_filler = [missing_rows](const Packed& frames, std::span<Cursor> cursors) {
    auto clips = frames.flattened().segments();
    for (size_t index = 0; index < clips.size(); ++index) {
      const int64_t length = clips[index].size(0) - (cursors[index].is_last ? missing_rows : 0);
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
