// w2v-BERT 2.0 (Barrault and others, 2023).

#include "families/family.h"
#include "layers/conformer.h"

namespace speechtok {
namespace {

using filterbank::Kaldi;

class W2vBert final : public Encoder {
 public:
  W2vBert(const Weights& weights, const Settings& settings) : conformer_(weights, settings) {}

  EncoderTraits traits() const override {
    return {.sample_rate = filterbank::kSampleRate,
            .hop = 2 * filterbank::kHop,
            .min_samples = Kaldi::kMinSamples,
            .width = conformer_.width(),
            .prepare = filterbank_,
            .spectral = SpectralLayout{Conformer::kRowValues, Kaldi::kBands}};
  }

  Packed encode(const Packed& chunks, std::span<Cursor> /*cursors*/) const override { return conformer_(chunks); }

 private:
  Kaldi filterbank_;
  Conformer conformer_;
};

std::unique_ptr<Encoder> load_w2v_bert(const ModelSpec& spec, const Target& target) {
  return std::make_unique<W2vBert>(Weights(spec, target), spec.settings);
}

}  // namespace

extern const Family kW2vBert{.name = "w2v-bert", .encoder = load_w2v_bert};

}  // namespace speechtok
