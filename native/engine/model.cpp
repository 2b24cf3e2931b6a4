#include "engine/model.h"

#include "codecs/encodec.h"
#include "ops/memory_pool.h"

namespace speechtok {
namespace {

std::unique_ptr<Encoder> load_encoder(const ModelSpec& spec, const Target& target) {
  if (spec.family == "wav2vec2") return load_wav2vec2(spec, target);
  if (spec.family == "whisper") return load_whisper(spec, target);
  if (spec.family == "w2v-bert") return load_w2v_bert(spec, target);
  if (spec.family == "encodec") return load_encodec_encoder(spec, target);
  if (spec.family == "encodec-decoder") return load_encodec_decoder(spec, target);
  if (spec.family == "identity") return load_identity(spec);
  if (spec.family == "torchscript") return load_torchscript_encoder(spec, target);
  throw Failure("INTERNAL", "There is no encoder family named ", spec.family, ".");
}

std::unique_ptr<Quantizer> load_quantizer(const ModelSpec& spec, const Target& target, int64_t input_width) {
  if (spec.family == "kmeans")
    return std::make_unique<CodebookQuantizer>(read_codebooks(Weights(spec, target)), target);
  if (spec.family == "repcodec") return load_repcodec(spec, target);
  if (spec.family == "semantic-codec") return load_semantic_codec(spec, target);
  if (spec.family == "torchscript") return load_torchscript_quantizer(spec, target, input_width);
  throw Failure("INTERNAL", "There is no quantizer family named ", spec.family, ".");
}

}  // namespace

Model load_model(const ModelParts& parts, const Target& target) {
  const auto& [encoder, stats, quantizer] = parts;
  Model model{target, load_encoder(encoder, target), nullptr};
  if (stats) model.encoder = with_statistics(std::move(model.encoder), *stats, target);
  if (quantizer) {
    const int64_t width = model.encoder->traits().width;
    model.quantizer = load_quantizer(*quantizer, target, width);
    if (model.quantizer->input_width() != width) {
      throw Failure("MODEL_MISMATCH", "The quantizer ", quantizer->path, " takes frames of width ",
                    model.quantizer->input_width(), ", but ", encoder.family == "identity" ? "" : "the encoder ",
                    encoder.path, " gives width ", width, ". Use the encoder that the quantizer was trained on.");
    }
  }
  ops::drain_memory_pool();
  return model;
}

}  // namespace speechtok
