// An exported encoder: forward maps [1, samples] to [1, frames, width].

#include <ATen/ops/zeros.h>

#include "encoders/encoder.h"
#include "ops/script_module.h"

namespace speechtok {
namespace {

class ScriptEncoder final : public Encoder {
 public:
  ScriptEncoder(const ModelSpec& spec, const Target& target)
      : module_(spec.path, target), traits_(EncoderTraits::for_waveform(spec.settings)) {
    traits_.hop = spec.settings.integer("hop");
    traits_.min_samples = spec.settings.integer("minSamples");
    traits_.width = module_(at::zeros({1, traits_.min_samples}, target.device)).size(1);
  }

  EncoderTraits traits() const override { return traits_; }

  Packed encode(const Packed& chunks) const override {
    std::vector<at::Tensor> frames(chunks.count());
    for (size_t index = 0; index < chunks.count(); ++index) frames[index] = module_(chunks.segment(index).unsqueeze(0));
    return Packed::join(frames);
  }

 private:
  ops::ScriptModule module_;
  EncoderTraits traits_;
};

}  // namespace

std::unique_ptr<Encoder> load_torchscript_encoder(const ModelSpec& spec, const Target& target) {
  return std::make_unique<ScriptEncoder>(spec, target);
}

}  // namespace speechtok
