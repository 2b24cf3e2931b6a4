// EnCodec (Défossez, Copet, Synnaeve and Adi, 2022). Its encoder and its decoder have one shape: convolutions, an LSTM
// with a skip connection, an ELU, and more convolutions.

#include <utility>

#include "families/family.h"
#include "layers/residual_vq.h"
#include "layers/seanet.h"
#include "layers/streaming.h"
#include "ops/lstm.h"

namespace speechtok {
namespace {

struct LstmState : State {
  at::Tensor values;  // Undefined at the start.
};

/// The LSTM with its skip connection, and the ELU after it.
StreamingStep recurrent_middle(const Weights& weights, const Settings& settings) {
  const ops::Lstm lstm(weights.scope("lstm"), settings.integer("lstmLayers"));
  return [lstm, pointwise = ops::Norm::none(weights.target())](const Packed& x, std::span<Cursor> cursors) {
    std::vector<at::Tensor> memories(cursors.size());
    for (size_t clip = 0; clip < cursors.size(); ++clip) memories[clip] = cursors[clip].copy<LstmState>().values;
    const auto rows = pointwise(lstm(x, memories).add_(x.rows), ops::Activation::kElu);
    for (size_t clip = 0; clip < cursors.size(); ++clip) {
      LstmState next;
      next.values = memories[clip];
      cursors[clip].advance_to(std::move(next));
    }
    return x.with(rows);
  };
}

LocalNetwork frames_to_latents(const Weights& weights, const Settings& settings) {
  const seanet::Conv output(weights.scope("output"), settings);
  return {[output](const Packed& frames) { return output(frames); }, 1, output.reach(), output.out_width()};
}

LocalNetwork codes_to_frames(const std::vector<at::Tensor>& codebooks, const Weights& weights,
                             const Settings& settings) {
  const seanet::Conv input(weights.scope("input"), settings);
  const auto forward = [codebooks, input](const Packed& codes) {
    return input(codes.with(sum_of_entries(codebooks, codes.rows)));
  };
  return {forward, 1, input.reach(), input.out_width()};
}

std::unique_ptr<Encoder> load_encodec_encoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  const LocalNetwork before = seanet::samples_to_frames(weights, spec.settings);
  const LocalNetwork after = frames_to_latents(weights, spec.settings);
  return encoder_of({.sample_rate = static_cast<int>(spec.settings.integer("sampleRate")),
                     .hop = before.rows_per_frame,
                     .min_samples = 1,
                     .width = after.width,
                     .piece_frames = piece_frames_for(before.reach_frames + after.reach_frames),
                     .is_recurrent = true},
                    chain({in_tiles(before, target), without_empty_pieces(recurrent_middle(weights, spec.settings)),
                           in_tiles(after, target)}));
}

std::unique_ptr<Decoder> load_encodec_decoder(const ModelSpec& spec, const Target& target) {
  const Weights weights(spec, target);
  const auto codebooks = read_codebooks(weights);
  const LocalNetwork before = codes_to_frames(codebooks, weights, spec.settings);
  const LocalNetwork after = seanet::frames_to_samples(weights, spec.settings);
  return decoder_of(
      {.sample_rate = static_cast<int>(spec.settings.integer("sampleRate")),
       .codebooks = std::ssize(codebooks),
       .piece_frames = piece_frames_for(before.reach_frames + after.reach_frames),
       .is_recurrent = true},
      chain({in_tiles(before, target), recurrent_middle(weights, spec.settings), in_tiles(after, target)}));
}

}  // namespace

extern const Family kEncodec{.name = "encodec", .encoder = load_encodec_encoder, .decoder = load_encodec_decoder};

}  // namespace speechtok
