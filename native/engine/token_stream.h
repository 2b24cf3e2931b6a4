#pragma once

#include <ATen/core/Tensor.h>

#include "quantizers/quantizer.h"

namespace speechtok {

/// Lets a quantizer take an utterance's frames a chunk at a time and still give the tokens of the whole. It holds back
/// the frames whose context has not come yet, and keeps those that later tokens look back on.
///
/// With a context of 2, frames 0-9 yield tokens 0-7, and frames 6-9 are kept: 8 and 9 to be quantised next time, 6 and
/// 7 as their context.
struct TokenStream {
  at::Tensor kept;   // [frames, width]; undefined at the start
  int64_t done = 0;  // How many of those are context only.

  struct Step;
  /// Changes nothing, so that a batch that fails can be run again.
  Step advance(const at::Tensor& frames, bool is_last, const QuantizerTraits& traits) const;
};

struct TokenStream::Step {
  at::Tensor window;  // What to quantise now; undefined for nothing.
  int64_t first_token = 0;
  int64_t end_token = 0;  // The window's tokens in this range are final. It may reach past the last.
  TokenStream next;
};

}  // namespace speechtok
