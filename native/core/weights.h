#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

#include <map>
#include <string>
#include <utility>

#include "core/spec.h"
#include "core/target.h"

namespace speechtok {

using NamedTensors = std::map<std::string, at::Tensor>;

/// The tensors of one part of a model. Each is read when a layer asks for it and belongs to that layer alone, so that
/// packing it frees the original and loading never holds a model twice.
class Weights {
 public:
  Weights(const ModelSpec& spec, Target target) : spec_(&spec), target_(std::move(target)) {}
  /// Hands out the tensors themselves, so that gradients reach them.
  Weights(const NamedTensors& held, Target target) : held_(&held), target_(std::move(target)) {}

  Weights scope(const std::string& name) const { return {*this, target_, name + "."}; }
  Weights scope(const std::string& name, size_t index) const { return scope(name + "." + std::to_string(index)); }
  Weights in_float32() const { return {*this, target_.in_float32(), ""}; }
  Weights in_16_bits() const { return {*this, target_.in_16_bits(), ""}; }

  bool has(const std::string& name) const {
    return held_ != nullptr ? held_->contains(prefix_ + name) : spec_->tensors.contains(prefix_ + name);
  }
  /// Contiguous float32 on the target's device.
  at::Tensor read(const std::string& name) const;
  /// Undefined where the model has no such tensor.
  at::Tensor read_optional(const std::string& name) const { return has(name) ? read(name) : at::Tensor(); }

  /// `weight`, or where the model has weight norm over all axes but the first, that folded in.
  at::Tensor read_folded_weight() const;

  const Target& target() const { return target_; }

 private:
  Weights(const Weights& outer, Target target, const std::string& scope)
      : spec_(outer.spec_), held_(outer.held_), target_(std::move(target)), prefix_(outer.prefix_ + scope) {}

  const ModelSpec* spec_ = nullptr;
  const NamedTensors* held_ = nullptr;
  Target target_;
  std::string prefix_;
};

/// On the CPU, with the type and strides that it has in its file.
at::Tensor read_as_stored(const TensorRef& ref);
/// On the CPU, as contiguous float32.
at::Tensor read_tensor(const TensorRef& ref);

}  // namespace speechtok
