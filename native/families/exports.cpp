// Encoders, quantizers and whole tokenizers that were exported as TorchScript or by torch.export.

#include <ATen/ops/zeros.h>

#include <algorithm>
#include <utility>

#include "families/family.h"
#include "layers/residual_vq.h"
#include "programs/program.h"

namespace speechtok {
namespace {
namespace exports {

using programs::Program;

std::vector<at::Tensor> codebooks_of(const Program& program, const std::string& path) {
  const auto& stored = program.codebook();
  if (!stored.defined() || stored.numel() == 0 || (stored.dim() != 2 && stored.dim() != 3)) {
    throw Failure("MODEL_INVALID", path, " has no buffer named codebook of shape [codes, width] or ",
                  "[stages, codes, width]. Register one, and export again.");
  }
  const auto codebook = stored.to(c10::kFloat).contiguous();
  return codebook.dim() == 2 ? std::vector{codebook} : codebook.unbind(0);
}

/// An exported quantizer, whose forward maps [1, width, frames] to [1, code width, tokens]. `codebook` holds its codes.
class ExportedQuantizer final : public CodebookQuantizer {
 public:
  ExportedQuantizer(Program program, const ModelSpec& spec, const Target& target, int64_t input_width)
      : CodebookQuantizer(codebooks_of(program, spec.path), target),
        program_(std::move(program)),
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
    // Too few frames for a token would make a strided convolution raise an error.
    const auto is_enough = [this](const at::Tensor& segment) { return segment.size(0) >= stride_; };
    auto segments = frames.segments();
    std::vector<at::Tensor> inputs;
    for (const auto& segment : segments) {
      if (is_enough(segment)) inputs.push_back(segment.t());
    }
    const auto outputs = program_(inputs);
    auto next = outputs.begin();
    for (auto& segment : segments) {
      segment =
          is_enough(segment) ? (next++)->t().to(c10::kFloat) : segment.new_empty({0, CodebookQuantizer::input_width()});
    }
    return Packed::join(segments);
  }

 private:
  Program program_;
  int64_t input_width_;
  int64_t stride_;
  int64_t context_;
};

void require_width(const Program& program, const ModelSpec& spec, const at::Tensor& trial_frames) {
  const auto mismatch = [&](const auto&... cause) {
    return Failure("MODEL_MISMATCH", "The quantizer does not take the encoder's frames of width ", trial_frames.size(0),
                   ". Use the encoder that it was trained on. ", cause...);
  };
  const int64_t code_width = codebooks_of(program, spec.path).front().size(1);
  int64_t projected_width = 0;
  try {
    projected_width = program({trial_frames}).front().size(0);
  } catch (const Failure& failure) {
    throw mismatch(failure.what());
  }
  if (projected_width != code_width) {
    throw mismatch(spec.path, " projects them to width ", projected_width, ", but its codes have ", code_width, ".");
  }
}

/// TorchScript does not say what width it takes, so it is tried on frames of `input_width`.
std::unique_ptr<Quantizer> quantizer(const ModelSpec& spec, const Target& target, int64_t input_width) {
  Program program(spec, target.in_float32());
  if (spec.settings.has("width")) {
    input_width = spec.settings.integer("width");
  } else {
    require_width(program, spec, at::zeros({input_width, 16 * spec.settings.integer("stride")}, target.device));
  }
  return std::make_unique<ExportedQuantizer>(std::move(program), spec, target, input_width);
}

/// An exported encoder, whose forward maps [1, samples] to [1, frames, width]. That of a whole tokenizer gives integer
/// [1, codebooks, frames] instead, and its tokens then travel as frames.
class ExportedEncoder final : public Encoder {
 public:
  ExportedEncoder(const ModelSpec& spec, const Target& target)
      : path_(spec.path), program_(spec, target), traits_(EncoderTraits::for_waveform(spec.settings)) {
    const Settings& settings = spec.settings;
    traits_.hop = settings.integer("hop");
    traits_.min_samples = settings.integer("minSamples");
    traits_.gives_tokens = settings.has("codebookSize");
    if (traits_.gives_tokens) codebook_size_ = settings.integer("codebookSize");
    // Release 0.1.0 ran TorchScript encoders whatever their number of frames, and programs may count on that.
    checks_hop_ = traits_.gives_tokens || !spec.graph.empty();
    if (settings.has("mostLength")) traits_.most_chunk_samples = settings.integer("mostLength");
    // TorchScript does not say what width it gives, so it is tried on silence.
    traits_.width = settings.has("width") ? settings.integer("width")
                                          : frames_of({at::zeros({traits_.min_samples}, target.device)}).rows.size(1);
  }

  EncoderTraits traits() const override { return traits_; }

  Packed encode(const Packed& chunks, std::span<Cursor> /*cursors*/) const override {
    const Packed frames = frames_of(chunks.segments());
    for (size_t index = 0; checks_hop_ && index < frames.count(); ++index) {
      require_stated_hop(chunks.length(index), frames.length(index));
    }
    if (frames.rows.size(1) == traits_.width) return frames;
    throw Failure("MODEL_INVALID", path_, " gives frames of width ", frames.rows.size(1), " where ", traits_.width,
                  " is expected. Check the order of the axes that forward returns.");
  }

 private:
  /// A wrong hop would give wrong times and frame rates. The slack is for a model that pads or trims a clip.
  void require_stated_hop(int64_t samples, int64_t frames) const {
    constexpr int64_t kPaddingFrames = 32;
    const int64_t least = (samples - traits_.min_samples) / traits_.hop * 3 / 4 - 2;
    if (frames >= least && frames <= samples / traits_.hop * 5 / 4 + kPaddingFrames) return;
    throw Failure("MODEL_INVALID", path_, " gives ", frames, " frames for ", samples,
                  " samples, but its speechtok.json ", "says that hop is ", traits_.hop,
                  ". Correct that, or make forward drop the frames of its padding.");
  }

  Packed frames_of(const std::vector<at::Tensor>& chunks) const {
    auto outputs = program_(chunks);
    for (auto& output : outputs) {
      if (traits_.gives_tokens && !c10::isIntegralType(output.scalar_type(), /*includeBool=*/false)) {
        throw Failure("MODEL_INVALID", path_, " returns ", output.scalar_type(), " values, but tokens are integers. ",
                      "Make forward return the codes, or export it as an encoder, without codebookSize.");
      }
      output = (traits_.gives_tokens ? output.t() : output).to(c10::kFloat);
    }
    const Packed frames = Packed::join(outputs);
    if (traits_.gives_tokens && !frames.rows.clamp(0, codebook_size_ - 1).equal(frames.rows)) {
      throw Failure("MODEL_INVALID", path_, " gives a token outside 0 to ", codebook_size_ - 1,
                    ". Correct codebookSize in its speechtok.json.");
    }
    return frames;
  }

  std::string path_;
  Program program_;
  EncoderTraits traits_;
  int64_t codebook_size_ = 0;
  bool checks_hop_ = false;
};

std::unique_ptr<Encoder> encoder(const ModelSpec& spec, const Target& target) {
  return std::make_unique<ExportedEncoder>(spec, target);
}

/// Takes the first codebooks from frames that are tokens already.
class GivenTokens final : public Quantizer {
 public:
  GivenTokens(const ModelSpec& spec, int64_t available)
      : available_(available),
        traits_{spec.settings.has("codebooks") ? spec.settings.integer("codebooks") : available,
                spec.settings.integer("codebookSize")} {
    if (traits_.codebooks <= available) return;
    throw Failure("MODEL_MISMATCH", spec.path, " has ", available, " codebooks. Give --codebooks from 1 to ", available,
                  ".");
  }

  QuantizerTraits traits() const override { return traits_; }
  int64_t input_width() const override { return available_; }

  Packed quantize(const Packed& frames) const override {
    return frames.with(frames.rows.narrow(/*dim=*/1, 0, traits_.codebooks).to(c10::kInt).contiguous());
  }

  at::Tensor vectors(const at::Tensor& /*tokens*/) const override {
    throw Failure("MODEL_UNSUPPORTED", "An export of a whole tokenizer gives no vectors. Leave that option out.");
  }

 private:
  int64_t available_;
  QuantizerTraits traits_;
};

std::unique_ptr<Quantizer> given_tokens(const ModelSpec& spec, const Target& /*target*/, int64_t input_width) {
  return std::make_unique<GivenTokens>(spec, input_width);
}

}  // namespace exports
}  // namespace

extern const Family kTorchScript{.name = "torchscript", .encoder = exports::encoder, .quantizer = exports::quantizer};
extern const Family kTorchExport{.name = "torch-export", .encoder = exports::encoder, .quantizer = exports::quantizer};
extern const Family kExportedCodec{
    .name = "exported-codec", .encoder = exports::encoder, .quantizer = exports::given_tokens};

}  // namespace speechtok
