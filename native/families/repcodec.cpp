// RepCodec (Huang, Meng and Ko, 2024): a few convolutions over the features, and then the nearest codes.

#include "families/family.h"
#include "layers/repcodec_network.h"
#include "layers/residual_vq.h"

namespace speechtok {
namespace {

class RepCodec final : public CodebookQuantizer {
 public:
  RepCodec(const Weights& weights, const Settings& settings)
      : CodebookQuantizer(weights), encoder_(weights, settings) {}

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

std::unique_ptr<Quantizer> load_repcodec(const ModelSpec& spec, const Target& target, int64_t /*input_width*/) {
  return std::make_unique<RepCodec>(Weights(spec, target.in_16_bits()), spec.settings);
}

}  // namespace

extern const Family kRepCodec{.name = "repcodec", .quantizer = load_repcodec};

}  // namespace speechtok
