#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <vector>

#include "core/packed.h"

namespace speechtok {

/// How far along time a model looks.
struct Reach {
  int64_t stride = 1;  // Input rows for each output row.
  /// The input rows on each side that an output depends on. Where that is unknown, a clip is run in one piece.
  std::optional<int64_t> context = 0;
  /// For a model that works on groups of this many outputs, counted from the clip's start. No group is ever cut.
  int64_t group = 1;
  /// False for a causal model, whose context lies only before an output. Nothing then has to wait for later rows.
  bool looks_ahead = true;
};

/// Lets a model of bounded reach take a clip a piece at a time and still give the output of the whole. It holds back
/// the rows whose context has not come yet, and keeps those that later outputs look back on.
///
/// With a context of 2, rows 0-9 yield outputs 0-7, and rows 6-9 are kept: 8 and 9 to be run next time, 6 and 7 as
/// their context.
struct ContextStream {
  at::Tensor kept;   // Undefined at the start.
  int64_t done = 0;  // How many of those are context only.
};

struct StreamPiece {
  at::Tensor rows;
  ContextStream* stream;  // Moved on past the piece.
  bool is_last;
};

/// Runs the next piece of several clips through `model` together. Returns the outputs of each that are now final,
/// undefined where there are none yet.
std::vector<at::Tensor> run_streamed(const std::vector<StreamPiece>& pieces, Reach reach,
                                     const std::function<Packed(const Packed&)>& model);

}  // namespace speechtok
