#include "engine/model.h"

#include <filesystem>
#include <map>

#include "codecs/encodec.h"
#include "ops/memory_pool.h"
#include "ops/tuning.h"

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

using FileTimes = std::map<std::string, std::filesystem::file_time_type>;

FileTimes times_of_files(const ModelParts& parts) {
  FileTimes times;
  for (const auto& spec : {std::optional(parts.encoder), parts.stats, parts.quantizer}) {
    if (!spec) continue;
    if (spec->family == "torchscript") times.try_emplace(spec->path);
    for (const auto& [name, tensor] : spec->tensors) times.try_emplace(tensor.file);
  }
  std::error_code absent;  // Reading the file tells of that.
  for (auto& [file, time] : times) time = std::filesystem::last_write_time(file, absent);
  return times;
}

}  // namespace

// A recurrent layer reads all its weights at every step, so it pays to take that step for many clips at once.
int64_t ModelTraits::batch_frames(int threads) const {
  return ops::batch_frames(target.device, threads) * (encoder.piece_frames ? 4 : 1);
}

ModelLoader loader_of(ModelParts parts) {
  const FileTimes first_times = times_of_files(parts);
  return [first_times, parts = std::move(parts)](const Target& target) {
    Model model = load_model(parts, target);
    for (const auto& [file, time] : times_of_files(parts)) {
      if (time == first_times.at(file)) continue;
      throw Failure("MODEL_INVALID", file, " has changed while it was in use. Load the model again.");
    }
    return model;
  };
}

}  // namespace speechtok
