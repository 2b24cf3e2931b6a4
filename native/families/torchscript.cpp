// Encoders and quantizers that were exported as TorchScript programs.

#include <ATen/ops/zeros.h>

#include <utility>

#include "families/family.h"
#include "layers/residual_vq.h"
#include "ops/script_module.h"

namespace speechtok {
namespace {

std::vector<at::Tensor> codebooks_of(const ops::ScriptModule& module, const std::string& path) {
  const auto& codebook = module.buffer();
  if (!codebook.defined() || codebook.numel() == 0 || (codebook.dim() != 2 && codebook.dim() != 3)) {
    throw Failure("MODEL_INVALID", path, " has no buffer named codebook of shape [codes, width] or ",
                  "[stages, codes, width]. Export the quantizer with models/export_torchscript.py.");
  }
  return codebook.dim() == 2 ? std::vector{codebook} : codebook.unbind(0);
}

/// An exported quantizer, whose forward maps [1, width, frames] to [1, code width, tokens]. `codebook` holds its codes.
class ScriptQuantizer final : public CodebookQuantizer {
 public:
  ScriptQuantizer(ops::ScriptModule module, const ModelSpec& spec, const Target& target, int64_t input_width)
      : CodebookQuantizer(codebooks_of(module, spec.path), target),
        module_(std::move(module)),
        input_width_(input_width),
        stride_(spec.settings.integer("stride")),
        context_(spec.settings.integer("context")) {}

  QuantizerTraits traits() const override {
    QuantizerTraits traits = CodebookQuantizer::traits();
    traits.reach.stride = stride_;
    traits.reach.context = context_ < 0 ? std::nullopt : std::optional(context_);
    return traits;
  }

  int64_t input_width() const override { return input_width_; }

 protected:
  Packed project(const Packed& frames) const override {
    std::vector<at::Tensor> projected(frames.count());
    for (size_t index = 0; index < frames.count(); ++index) {
      const auto segment = frames.segment(index);
      // Too few frames for a token would make a strided convolution raise an error.
      projected[index] = segment.size(0) < stride_ ? segment.new_empty({0, CodebookQuantizer::input_width()})
                                                   : module_(segment.t().unsqueeze(0).contiguous()).t();
    }
    return Packed::join(projected);
  }

 private:
  ops::ScriptModule module_;
  int64_t input_width_;
  int64_t stride_;
  int64_t context_;
};

void require_width(const ops::ScriptModule& module, const ModelSpec& spec, const at::Tensor& trial_frames) {
  const auto mismatch = [&](const auto&... cause) {
    return Failure("MODEL_MISMATCH", "The quantizer does not take the encoder's frames of width ", trial_frames.size(1),
                   ". Use the encoder that it was trained on. ", cause...);
  };
  const int64_t code_width = codebooks_of(module, spec.path).front().size(1);
  int64_t projected_width = 0;
  try {
    projected_width = module(trial_frames).size(0);
  } catch (const Failure& failure) {
    throw mismatch(failure.what());
  }
  if (projected_width != code_width) {
    throw mismatch(spec.path, " projects them to width ", projected_width, ", but its codes have ", code_width, ".");
  }
}

/// An exported encoder, whose forward maps [1, samples] to [1, frames, width].
class ScriptEncoder final : public Encoder {
 public:
  ScriptEncoder(const ModelSpec& spec, const Target& target)
      : module_(spec.path, target), traits_(EncoderTraits::for_waveform(spec.settings)) {
    traits_.hop = spec.settings.integer("hop");
    traits_.min_samples = spec.settings.integer("minSamples");
    traits_.width = module_(at::zeros({1, traits_.min_samples}, target.device)).size(1);
  }

  EncoderTraits traits() const override { return traits_; }

  Packed encode(const Packed& chunks, std::span<Cursor> /*cursors*/) const override {
    std::vector<at::Tensor> frames(chunks.count());
    for (size_t index = 0; index < chunks.count(); ++index) frames[index] = module_(chunks.segment(index).unsqueeze(0));
    return Packed::join(frames);
  }

 private:
  ops::ScriptModule module_;
  EncoderTraits traits_;
};

std::unique_ptr<Encoder> load_torchscript_encoder(const ModelSpec& spec, const Target& target) {
  return std::make_unique<ScriptEncoder>(spec, target);
}

/// An export does not say what width it takes, so it is tried on frames of `input_width`.
std::unique_ptr<Quantizer> load_torchscript_quantizer(const ModelSpec& spec, const Target& target,
                                                      int64_t input_width) {
  ops::ScriptModule module(spec.path, target.in_float32(), "codebook");
  require_width(module, spec, at::zeros({1, input_width, 16 * spec.settings.integer("stride")}, target.device));
  return std::make_unique<ScriptQuantizer>(std::move(module), spec, target, input_width);
}

}  // namespace

extern const Family kTorchScript{
    .name = "torchscript", .encoder = load_torchscript_encoder, .quantizer = load_torchscript_quantizer};

}  // namespace speechtok
