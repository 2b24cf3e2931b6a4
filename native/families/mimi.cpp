// Mimi, the codec of Moshi (Défossez and others, 2024). It is a causal SEANet with a transformer in place of EnCodec's
// LSTM. The transformer takes two steps for each frame of codes.

#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>

#include <optional>
#include <utility>

#include "families/family.h"
#include "layers/causal_transformer.h"
#include "layers/residual_vq.h"
#include "layers/seanet.h"

namespace speechtok {
namespace {
namespace mimi {

constexpr int64_t kStepsPerFrame = 2;

/// A residual quantizer between two projections, which a model lacks if its codes are as wide as its frames.
struct Branch {
  explicit Branch(const Weights& weights)
      : narrow(read_projection(weights.scope("narrow"))),
        widen(read_projection(weights.scope("widen"))),
        codebooks(read_entries(weights)),
        search(codebooks, weights.target()) {}

  static std::optional<ops::Linear> read_projection(const Weights& weights) {
    if (!weights.has("weight")) return std::nullopt;
    return ops::Linear(weights.read("weight").squeeze(2), {}, weights.target());
  }

  /// Training keeps the running sum of each entry's frames and their count. The entry is their mean.
  static std::vector<at::Tensor> read_entries(const Weights& weights) {
    std::vector<at::Tensor> entries;
    const auto next = [&] { return weights.scope("codebooks", entries.size()); };
    while (next().has("sums"))
      entries.push_back(next().read("sums") / next().read("counts").clamp_min(1e-5).unsqueeze(1));
    return entries;
  }

  std::optional<ops::Linear> narrow;
  std::optional<ops::Linear> widen;
  std::vector<at::Tensor> codebooks;
  ops::NearestCode search;
};

/// The semantic branch gives the first codebook, and the acoustic branch the others. Both read the same frame.
class SplitQuantizer final : public Quantizer {
 public:
  explicit SplitQuantizer(const Weights& weights) {
    for (const char* name : {"semantic", "acoustic"}) {
      const auto branch = weights.in_float32().scope(name);
      if (branch.has("codebooks.0.sums")) codebooks_ += branches_.emplace_back(branch).search.codebooks();
    }
  }

  QuantizerTraits traits() const override { return {codebooks_, branches_.front().search.codebook_size()}; }

  int64_t input_width() const override {
    const Branch& first = branches_.front();
    return first.widen ? first.widen->out_width() : first.search.width();
  }

  Packed quantize(const Packed& frames) const override {
    std::vector<at::Tensor> codes;
    codes.reserve(branches_.size());
    for (const Branch& branch : branches_) {
      codes.push_back(branch.search(branch.narrow ? (*branch.narrow)(frames.rows) : frames.rows));
    }
    return frames.with(at::cat(codes, /*dim=*/1));
  }

  at::Tensor vectors(const at::Tensor& tokens) const override {
    at::Tensor sum;
    int64_t first = 0;
    for (const Branch& branch : branches_) {
      const int64_t count = branch.search.codebooks();
      const auto entries = sum_of_entries(branch.codebooks, tokens.narrow(/*dim=*/1, first, count));
      const auto term = branch.widen ? (*branch.widen)(entries) : entries;
      sum = sum.defined() ? sum + term : term;
      first += count;
    }
    return sum;
  }

 private:
  std::vector<Branch> branches_;
  int64_t codebooks_ = 0;
};

/// Padding by reflection would make the first frames depend on later ones.
LocalNetwork causal(LocalNetwork network, const Settings& settings) {
  network.is_causal = settings.text("padding") != "reflect";
  return network;
}

std::unique_ptr<Encoder> encoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  const LocalNetwork stages = causal(seanet::samples_to_frames(weights, spec.settings), spec.settings);
  const seanet::Conv output(weights.scope("output"), spec.settings);
  const auto to_latents = [output](const Packed& x) { return output.after_elu(x); };
  Settings repeating_edges = spec.settings;
  repeating_edges.set("padding", "replicate");
  const seanet::Conv downsample(weights.scope("downsample"), repeating_edges, kStepsPerFrame);

  const int64_t hop = stages.rows_per_frame * kStepsPerFrame;
  const int64_t width = output.out_width();
  // moshi fills the last frame with zeros first. transformers leaves it to each convolution to pad its own input.
  return encoder_of({.sample_rate = static_cast<int>(spec.settings.integer("sampleRate")),
                     .hop = hop,
                     .min_samples = 1,
                     .width = width,
                     .piece_frames = piece_frames_for(stages.reach_frames + output.reach() + 1)},
                    chain({whole_frames(spec.settings.flag("padsWaveform") ? hop : 1), in_tiles(stages, target),
                           in_tiles(causal({to_latents, 1, output.reach(), width}, spec.settings), target),
                           without_empty_pieces(causal_transformer(weights, spec.settings)),
                           in_tiles(causal({downsample, kStepsPerFrame, 1, width}, repeating_edges), target)}));
}

std::unique_ptr<Quantizer> quantizer(const ModelSpec& spec, const Target& target, int64_t /*input_width*/) {
  return std::make_unique<SplitQuantizer>(Weights(spec, target));
}

/// The original has one filter for each channel. It is too small a part of the work to need an op of its own.
ops::TransposedConv read_upsampling(const Weights& weights) {
  const auto filters = weights.read("weight");  // [width, 1, kernel]
  const int64_t width = filters.size(0);
  return {at::eye(width, filters.options()).unsqueeze(2) * filters, filters.new_zeros({width}), /*trim_before=*/0,
          /*trim_after=*/kStepsPerFrame, weights.target()};
}

std::unique_ptr<Decoder> decoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  const SplitQuantizer codebooks(weights);
  const int64_t width = codebooks.input_width();
  // Tiles work in whole frames, so the steps of a frame share a row until the tiles are joined.
  const auto to_steps = [codebooks, upsample = read_upsampling(weights.scope("upsample")), width](const Packed& codes) {
    return upsample(codes.with(codebooks.vectors(codes.rows))).flattened().in_rows_of(kStepsPerFrame * width);
  };
  const auto one_step_a_row = [width](const Packed& x, std::span<Cursor> /*cursors*/) {
    return x.flattened().in_rows_of(width);
  };
  const seanet::Conv input(weights.scope("input"), spec.settings);
  const auto widen = [input](const Packed& x) { return input(x, ops::Activation::kElu); };
  const LocalNetwork stages = causal(seanet::frames_to_samples(weights, spec.settings), spec.settings);
  return decoder_of({.sample_rate = static_cast<int>(spec.settings.integer("sampleRate")),
                     .codebooks = codebooks.traits().codebooks,
                     .piece_frames = piece_frames_for(1 + input.reach() + stages.reach_frames)},
                    chain({in_tiles({to_steps, 1, 1, kStepsPerFrame * width}, target), one_step_a_row,
                           causal_transformer(weights, spec.settings),
                           in_tiles({widen, 1, input.reach(), input.out_width()}, target), in_tiles(stages, target)}));
}

}  // namespace mimi
}  // namespace

extern const Family kMimi{
    .name = "mimi", .encoder = mimi::encoder, .quantizer = mimi::quantizer, .decoder = mimi::decoder};

}  // namespace speechtok
