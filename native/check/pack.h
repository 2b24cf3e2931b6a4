#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <vector>

#include "engine/model.h"

namespace speechtok::check {

/// A model, its inputs, and what it should give. test/native/pack.js writes these and describes their text form.
struct PackedCase {
  std::string name;
  int64_t max_chunk = 0;
  double operations = 0;  // For all the clips; 0 where the case is not for timing.
  ModelParts model;
  std::vector<at::Tensor> clips;
  std::vector<at::Tensor> features;  // One for each clip, or none.
  std::vector<at::Tensor> tokens;
  std::vector<at::Tensor> prepared;  // Flat, as the encoder's `prepare` should leave each clip.
};

std::vector<PackedCase> read_cases(const std::filesystem::path& file);

}  // namespace speechtok::check
