#include "ops/lstm.h"

#include <ATen/ops/_thnn_fused_lstm_cell.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/mul.h>

#include <algorithm>
#include <tuple>

#include "core/profile.h"

namespace speechtok::ops {

Lstm::Lstm(const Weights& weights, int64_t layers) : fuses_(weights.target().is_tuned_gpu()) {
  const Target target = weights.target().in_float32();
  for (int64_t index = 0; index < layers; ++index) {
    const auto layer = weights.scope(std::to_string(index));
    layers_.push_back({{layer.read("input.weight"), layer.read("input.bias") + layer.read("hidden.bias"), target},
                       {layer.read("hidden.weight"), {}, target}});
  }
}

at::Tensor Lstm::Layer::operator()(const at::Tensor& rows, const std::vector<int64_t>& active,
                                   const at::Tensor& state) const {
  const auto from_input = input(rows);
  const auto output = at::empty_like(rows);
  const auto cells = state.select(1, 1);
  auto previous = state.select(1, 0).contiguous();
  int64_t row = 0;
  for (size_t step = 0; step < active.size(); row += active[step++]) {
    const int64_t count = active[step];
    const auto gates = hidden.add_to(from_input.narrow(0, row, count), previous.narrow(0, 0, count));
    const auto opened = gates.sigmoid().chunk(4, /*dim=*/1);
    const auto cell =
        cells.narrow(0, 0, count).mul_(opened[1]).addcmul_(opened[0], gates.chunk(4, /*dim=*/1)[2].tanh());
    previous = output.narrow(0, row, count);
    at::mul_out(previous, opened[3], cell.tanh());
    const int64_t going_on = step + 1 < active.size() ? active[step + 1] : 0;
    if (going_on < count) state.slice(0, going_on, count).select(1, 0).copy_(previous.slice(0, going_on));
  }
  return output;
}

at::Tensor Lstm::Layer::fused(const at::Tensor& rows, const std::vector<int64_t>& active,
                              const at::Tensor& state) const {
  const auto from_input = input(rows).split_with_sizes(active);
  auto previous = state.select(1, 0).contiguous();
  auto cells = state.select(1, 1).contiguous();
  std::vector<at::Tensor> outputs;
  std::vector<at::Tensor> last_outputs;  // Of the segments that have ended, the longest first.
  std::vector<at::Tensor> last_cells;
  for (size_t step = 0; step < active.size(); ++step) {
    const int64_t count = active[step];
    std::tie(previous, cells, std::ignore) =
        at::_thnn_fused_lstm_cell(from_input[step], hidden(previous.narrow(0, 0, count)), cells.narrow(0, 0, count));
    outputs.push_back(previous);
    const int64_t going_on = step + 1 < active.size() ? active[step + 1] : 0;
    if (going_on == count) continue;
    last_outputs.insert(last_outputs.begin(), previous.slice(0, going_on));
    last_cells.insert(last_cells.begin(), cells.slice(0, going_on));
  }
  state.select(1, 0).copy_(at::cat(last_outputs));
  state.select(1, 1).copy_(at::cat(last_cells));
  return at::cat(outputs);
}

at::Tensor Lstm::operator()(const Packed& input, std::vector<at::Tensor>& states) const {
  if (layers_.empty()) return input.rows.new_zeros(input.rows.sizes());
  const Stage stage("LSTM");
  // Longest first, so that the segments still running at any step are the first few.
  const std::vector<size_t> order = input.longest_first();
  std::vector<int64_t> active(input.longest());
  std::vector<int64_t> by_step;
  for (int64_t step = 0; step < std::ssize(active); ++step) {
    for (size_t place = 0; place < order.size() && input.length(order[place]) > step; ++place, ++active[step]) {
      by_step.push_back(input.offsets[order[place]] + step);
    }
  }

  const auto state = input.rows.new_zeros({std::ssize(order), std::ssize(layers_), 2, input.rows.size(1)});
  for (int64_t place = 0; place < std::ssize(order); ++place) {
    if (states[order[place]].defined()) state[place].copy_(states[order[place]]);
    states[order[place]] = state[place];
  }
  const auto sources = send_integers(input.rows.device(), by_step);
  auto rows = input.rows.index_select(0, sources);
  for (int64_t layer = 0; layer < std::ssize(layers_); ++layer) {
    const auto own_state = state.select(1, layer);
    rows = fuses_ ? layers_[layer].fused(rows, active, own_state) : layers_[layer](rows, active, own_state);
  }
  return at::empty_like(rows).index_copy_(0, sources, rows);
}

}  // namespace speechtok::ops
