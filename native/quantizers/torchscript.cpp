// An exported quantizer: forward maps [1, width, frames] to [1, code width, tokens], and `codebook` holds the codes.

#include <ATen/ops/zeros.h>

#include <utility>

#include "ops/script_module.h"
#include "quantizers/quantizer.h"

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

}  // namespace

std::unique_ptr<Quantizer> load_torchscript_quantizer(const ModelSpec& spec, const Target& target,
                                                      int64_t input_width) {
  ops::ScriptModule module(spec.path, target.in_float32(), "codebook");
  require_width(module, spec, at::zeros({1, input_width, 16 * spec.settings.integer("stride")}, target.device));
  return std::make_unique<ScriptQuantizer>(std::move(module), spec, target, input_width);
}

}  // namespace speechtok
