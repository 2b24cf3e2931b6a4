#pragma once

#include <torch/csrc/jit/api/module.h>

#include "core/target.h"

namespace speechtok::ops {

/// Sends the linear layers, convolutions, norms, activations and attention of a frozen module to our ops.
/// A node whose settings are not constant, or are beyond those ops, stays as it is.
void rewrite_to_tuned_ops(torch::jit::Module& module, const Target& target);

}  // namespace speechtok::ops
