#include "core/context_stream.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <limits>

namespace speechtok {
namespace {

struct Step {
  at::Tensor window;  // What to run now; undefined for nothing.
  int64_t first = 0;
  int64_t end = 0;  // The window's outputs in this range are final. It may reach past the last.
  ContextStream next;
};

Step advance(const StreamPiece& piece, Reach reach) {
  const auto& [kept, done] = *piece.stream;
  const bool has_rows = piece.rows.size(0) > 0;
  const auto window = !kept.defined() ? piece.rows : has_rows ? at::cat({kept, piece.rows}) : kept;
  if (window.size(0) == done) return {{}, 0, 0, *piece.stream};
  const int64_t stride = reach.stride;
  if (piece.is_last) return {window, done / stride, std::numeric_limits<int64_t>::max(), {}};

  // Windows are cut in whole groups of outputs, so that each starts where a group does.
  const int64_t unit = stride * reach.group;
  const int64_t context = reach.context ? (*reach.context + unit - 1) / unit * unit : window.size(0);
  const int64_t ahead = reach.looks_ahead ? context : 0;
  const int64_t end = (window.size(0) - ahead) / unit * unit;
  if (end <= done) return {{}, 0, 0, {window.clone(), done}};
  const int64_t start = std::max<int64_t>(0, end - context);
  // The kept rows are copied, or they would keep their whole batch alive. A partial group at the end is not run yet.
  return {window.slice(/*dim=*/0, 0, end + ahead),
          done / stride,
          end / stride,
          {window.slice(/*dim=*/0, start).clone(), end - start}};
}

}  // namespace

std::vector<at::Tensor> run_streamed(const std::vector<StreamPiece>& pieces, Reach reach,
                                     const std::function<Packed(const Packed&)>& model) {
  std::vector<Step> steps;
  std::vector<at::Tensor> windows;
  for (const auto& piece : pieces) {
    steps.push_back(advance(piece, reach));
    *piece.stream = steps.back().next;
    if (steps.back().window.defined()) windows.push_back(steps.back().window);
  }
  std::vector<at::Tensor> outputs(pieces.size());
  if (windows.empty()) return outputs;
  const Packed results = model(Packed::join(windows));
  for (size_t index = 0, segment = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    if (step.window.defined()) outputs[index] = results.segment(segment++).slice(0, step.first, step.end);
  }
  return outputs;
}

}  // namespace speechtok
