#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <string>

#include "core/target.h"

namespace speechtok::ops {

/// A TorchScript file, frozen on the target's device, with its layers sent to our ops where the target is tuned.
/// This header hides torch::jit, which is slow to compile.
class ScriptModule {
 public:
  /// `kept_buffer` names a tensor that `buffer` will give. Freezing drops all others.
  ScriptModule(std::string path, const Target& target, const std::string& kept_buffer = "");
  ScriptModule(ScriptModule&&) noexcept;
  ~ScriptModule();

  /// input: [1, ...]. Returns the module's [1, a, b] result as float32 [a, b].
  at::Tensor operator()(const at::Tensor& input) const;

  /// Undefined where the module has no such tensor.
  const at::Tensor& buffer() const { return buffer_; }

 private:
  struct Program;

  std::string path_;
  std::unique_ptr<Program> program_;
  at::Tensor buffer_;
};

}  // namespace speechtok::ops
