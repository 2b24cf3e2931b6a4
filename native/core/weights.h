#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

#include <string>
#include <utility>

#include "core/spec.h"
#include "core/target.h"

namespace speechtok {

/// The tensors of one part of a model. Each is read when a layer asks for it and belongs to that layer alone, so that
/// packing it frees the original and loading never holds a model twice.
class Weights {
 public:
  Weights(const ModelSpec& spec, Target target) : spec_(&spec), target_(target) {}

  Weights scope(const std::string& name) const { return {spec_, target_, prefix_ + name + "."}; }
  Weights scope(const std::string& name, size_t index) const { return scope(name + "." + std::to_string(index)); }
  Weights in_float32() const { return {spec_, target_.in_float32(), prefix_}; }
  Weights in_16_bits() const { return {spec_, target_.in_16_bits(), prefix_}; }

  bool has(const std::string& name) const { return spec_->tensors.contains(prefix_ + name); }
  /// Contiguous float32 on the target's device.
  at::Tensor read(const std::string& name) const;
  /// Undefined where the model has no such tensor.
  at::Tensor read_optional(const std::string& name) const { return has(name) ? read(name) : at::Tensor(); }

  /// `weight`, or where the model has weight norm over all axes but the first, that folded in.
  at::Tensor read_folded_weight() const;

  const Target& target() const { return target_; }

 private:
  Weights(const ModelSpec* spec, Target target, std::string prefix)
      : spec_(spec), target_(target), prefix_(std::move(prefix)) {}

  const ModelSpec* spec_;
  Target target_;
  std::string prefix_;
};

at::Tensor read_tensor(const TensorRef& ref);

}  // namespace speechtok
