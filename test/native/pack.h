#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <vector>

#include "engine/engine.h"

namespace speechtok::check {

/// A model, its inputs, and what it should give. test/native/pack.js writes these and describes their text form.
struct PackedCase {
  std::string name;
  int64_t max_chunk = 0;
  double operations = 0;  // For all the clips; 0 where the case is not for timing.
  bool takes_16_bits = false;
  ModelParts model;
  std::vector<at::Tensor> clips;     // For a decoder these are codes, and `features` has the samples that they give.
  std::vector<at::Tensor> features;  // One for each clip, or none.
  std::vector<at::Tensor> tokens;
  std::vector<at::Tensor> prepared;  // Flat, as the encoder's `prepare` should leave each clip.

  /// With the self-check, which is tried on the first clip.
  EngineOptions options(const std::string& device, int threads, Precision precision, bool tuned = true) const;
};

std::vector<PackedCase> read_cases(const std::filesystem::path& file);

}  // namespace speechtok::check
