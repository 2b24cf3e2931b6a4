#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <optional>
#include <vector>

#include "core/spec.h"

namespace speechtok::check {

/// A model, its inputs, and what it should give. test/native/pack.js writes these and describes their text form.
struct PackedCase {
  std::string name;
  int64_t max_chunk = 0;
  double operations = 0;  // For all the clips; 0 where the case is not for timing.
  ModelSpec encoder;
  std::optional<ModelSpec> quantizer;
  std::vector<at::Tensor> clips;
  std::vector<at::Tensor> features;  // One for each clip, or none.
  std::vector<at::Tensor> tokens;
};

std::vector<PackedCase> read_cases(const std::filesystem::path& file);

}  // namespace speechtok::check
