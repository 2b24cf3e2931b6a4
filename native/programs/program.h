#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <string>
#include <vector>

#include "core/spec.h"
#include "core/target.h"

namespace speechtok::programs {

/// What the loader of either kind of export gives. Its layers have been sent to our ops where the target is tuned.
struct Loaded {
  std::function<c10::IValue(const at::Tensor&)> forward;
  at::Tensor codebook;  // Undefined if the export has no buffer of that name.
};

Loaded load_torchscript(const std::string& path, const Target& target);
Loaded load_graph(const ModelSpec& spec, const Target& target);

/// An exported model, from TorchScript or from torch.export, on the target's device.
class Program {
 public:
  Program(const ModelSpec& spec, const Target& target);

  /// Each input lacks the batch axis, and has its length last. Returns a tensor of two axes for each.
  std::vector<at::Tensor> operator()(const std::vector<at::Tensor>& inputs) const;

  const at::Tensor& codebook() const { return loaded_.codebook; }

 private:
  void require_in_range(const at::Tensor& input) const;
  at::Tensor run(const at::Tensor& batch) const;

  std::string path_;
  int64_t least_length_;
  int64_t most_length_;
  size_t most_batch_;
  Loaded loaded_;
};

}  // namespace speechtok::programs
