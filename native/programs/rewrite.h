#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/target.h"

namespace speechtok::programs {

/// One call in a graph of either kind, as the rewrite sees it.
struct Call {
  /// Stands among the users for the graph's own result.
  static constexpr size_t kResult = SIZE_MAX;

  std::string op;  // Such as "aten::linear".
  size_t arguments = 0;
  /// Gives an argument if it is the same in every run. That may read a weight, so it is asked only when needed.
  std::function<std::optional<c10::IValue>(size_t)> constant;
  /// The place of the call that makes each use of its result. It is empty for a call with several results.
  std::vector<size_t> users{};

  std::optional<size_t> only_user() const {
    return users.size() == 1 && users.front() != kResult ? std::optional(users.front()) : std::nullopt;
  }
};

/// A layer in which each row of the result depends on one window of rows, and that pads nothing.
struct WindowedLayer {
  std::function<at::Tensor(const at::Tensor&)> of_rows;  // [time, channels] to the same.
  bool has_channels_last = false;                        // In the graph's own tensors.
  int64_t span = 1;
  int64_t stride = 1;
};

/// What stands in for a call. It takes the call's first `inputs` arguments, and gives the result of `last_call`, which
/// is the call itself or a later one that was fused into it.
struct Replacement {
  at::Tensor operator()(const std::vector<at::Tensor>& given) const;

  std::function<at::Tensor(const std::vector<at::Tensor>&)> run;
  size_t inputs = 1;
  size_t last_call = 0;
  bool takes_narrow = false;
  bool may_give_narrow = false;  // The graph's own calls count on float32.
  bool changes_nothing = false;  // For an activation that an earlier replacement has applied.
  std::optional<WindowedLayer> windowed{};
};

/// Finds our ops for a graph's linear layers, convolutions, norms, activations and attention, by the calls' places.
/// A call whose settings are not constant, or are beyond those ops, gets none, and nor does any if the target is not
/// tuned. keeps_strides: whether the graph may count on the strides that ATen would give.
std::map<size_t, Replacement> rewrite(const std::vector<Call>& calls, bool keeps_strides, const Target& target);

}  // namespace speechtok::programs
