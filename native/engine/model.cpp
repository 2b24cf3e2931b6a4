#include "engine/model.h"

#include <filesystem>
#include <map>

#include "families/family.h"
#include "layers/standardized.h"
#include "ops/memory_pool.h"
#include "ops/tuning.h"

namespace speechtok {
namespace {

Model load_model(const ModelParts& parts, const Target& target) {
  const auto& [encoder, stats, quantizer, decoder] = parts;
  if (decoder) return {.target = target, .decoder = load_decoder(*decoder, target)};
  Model model{target, load_encoder(encoder, target)};
  if (stats) model.encoder = with_statistics(std::move(model.encoder), *stats, target);
  if (quantizer) {
    const int64_t width = model.encoder->traits().width;
    model.quantizer = load_quantizer(*quantizer, target, width);
    if (model.quantizer->input_width() != width) {
      throw Failure("MODEL_MISMATCH", "The quantizer ", quantizer->path, " takes frames of width ",
                    model.quantizer->input_width(), ", but ", encoder.path, " gives width ", width,
                    ". Use the encoder that the quantizer was trained on.");
    }
  }
  return model;
}

using FileTimes = std::map<std::string, std::filesystem::file_time_type>;

void add_files(const ModelSpec& spec, FileTimes& times) {
  if (spec.is_program) times.try_emplace(spec.path);
  for (const auto& [name, tensor] : spec.tensors) times.try_emplace(tensor.file);
  for (const ModelSpec& part : spec.parts) add_files(part, times);
}

FileTimes times_of_files(const ModelParts& parts) {
  FileTimes times;
  for (const auto& spec : {std::optional(parts.encoder), parts.stats, parts.quantizer, parts.decoder}) {
    if (spec) add_files(*spec, times);
  }
  std::error_code absent;  // A missing file is reported later, when it is read.
  for (auto& [file, time] : times) time = std::filesystem::last_write_time(file, absent);
  return times;
}

}  // namespace

// A recurrent layer reads all its weights at every step, so it pays to take that step for many clips at once.
int64_t ModelTraits::batch_frames(int threads) const {
  const bool is_recurrent = decoder ? decoder->is_recurrent : encoder.is_recurrent;
  return ops::batch_frames(target.device, threads) * (is_recurrent ? 4 : 1);
}

ModelTraits Model::traits() const {
  return {encoder ? encoder->traits() : EncoderTraits{}, quantizer ? std::optional(quantizer->traits()) : std::nullopt,
          decoder ? std::optional(decoder->traits()) : std::nullopt, target};
}

ModelLoader loader_of(ModelParts parts) {
  const FileTimes first_times = times_of_files(parts);
  return [first_times, parts = std::move(parts)](const Target& target) {
    Model model = load_model(parts, target);
    ops::drain_memory_pool();
    for (const auto& [file, time] : times_of_files(parts)) {
      if (time == first_times.at(file)) continue;
      throw Failure("MODEL_INVALID", file, " has changed while it was in use. Load the model again.");
    }
    return model;
  };
}

}  // namespace speechtok
