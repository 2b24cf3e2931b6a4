#include "engine/token_stream.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <limits>

#include "ops/tuning.h"

namespace speechtok {

TokenStream::Step TokenStream::advance(const at::Tensor& frames, bool is_last, const QuantizerTraits& traits) const {
  const auto window = kept.defined() ? at::cat({kept, frames}) : frames;
  const int64_t stride = traits.stride;
  if (is_last) return {window, done / stride, std::numeric_limits<int64_t>::max(), {}};

  // Whole strides, so that every window starts where a token does.
  const int64_t context = traits.context ? ops::divide_up(*traits.context, stride) * stride : window.size(0);
  const int64_t end = (window.size(0) - context) / stride * stride;
  if (end <= done) return {{}, 0, 0, {window.clone(), done}};
  const int64_t start = std::max<int64_t>(0, end - context);
  // A copy, or these few frames would keep their whole batch alive.
  return {window, done / stride, end / stride, {window.slice(/*dim=*/0, start).clone(), end - start}};
}

}  // namespace speechtok
