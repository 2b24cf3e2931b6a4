// The table of families. Each is defined in the file of its name, or in exports.cpp.

#include <array>

#include "families/family.h"

namespace speechtok {

// The linter reads this folder as one file, in which these would be declared twice.
// NOLINTBEGIN(readability-redundant-declaration)
extern const Family kDac, kEncodec, kExportedCodec, kIdentity, kKMeans, kMimi, kPerLayer, kRepCodec, kS3,
    kSemanticCodec, kSnac, kTorchExport, kTorchScript, kW2vBert, kWav2vec2, kWhisper, kXCodec2;
// NOLINTEND(readability-redundant-declaration)

namespace {

constexpr std::array kFamilies{
    &kDac,           &kEncodec, &kExportedCodec, &kIdentity,    &kKMeans,  &kMimi,     &kPerLayer, &kRepCodec, &kS3,
    &kSemanticCodec, &kSnac,    &kTorchExport,   &kTorchScript, &kW2vBert, &kWav2vec2, &kWhisper,  &kXCodec2};

template <typename Loader>
Loader loader_for(const ModelSpec& spec, Loader Family::* part) {
  for (const Family* family : kFamilies) {
    if (spec.family == family->name && family->*part != nullptr) return family->*part;
  }
  throw Failure("INTERNAL", "The engine has no such part of a family named ", spec.family, ".");
}

}  // namespace

std::unique_ptr<Encoder> load_encoder(const ModelSpec& spec, const Target& target) {
  return loader_for(spec, &Family::encoder)(spec, target);
}

std::unique_ptr<Quantizer> load_quantizer(const ModelSpec& spec, const Target& target, int64_t input_width) {
  return loader_for(spec, &Family::quantizer)(spec, target, input_width);
}

std::unique_ptr<Decoder> load_decoder(const ModelSpec& spec, const Target& target) {
  return loader_for(spec, &Family::decoder)(spec, target);
}

}  // namespace speechtok
