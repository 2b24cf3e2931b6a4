#include "quantizers/quantizer.h"
#include "quantizers/repcodec_network.h"

namespace speechtok {
namespace {

class RepCodec final : public CodebookQuantizer {
 public:
  RepCodec(const Weights& weights, const Settings& settings)
      : CodebookQuantizer(read_codebooks(weights), weights.target()), encoder_(weights, settings) {}

  QuantizerTraits traits() const override {
    QuantizerTraits traits = CodebookQuantizer::traits();
    traits.reach = encoder_.reach();
    return traits;
  }

  int64_t input_width() const override { return encoder_.input_width(); }

 protected:
  Packed project(const Packed& frames) const override { return encoder_(frames); }

 private:
  repcodec::Encoder encoder_;
};

}  // namespace

std::unique_ptr<Quantizer> load_repcodec(const ModelSpec& spec, const Target& target) {
  return std::make_unique<RepCodec>(Weights(spec, target.in_16_bits()), spec.settings);
}

}  // namespace speechtok
