// Runs the graph of a .pt2 file, a step at a time, after the rewrite has sent its layers to our ops.

#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>

#include "core/interrupt.h"
#include "core/weights.h"
#include "programs/operators.h"
#include "programs/program.h"
#include "programs/rewrite.h"
#include "programs/writes.h"

namespace speechtok::programs {
namespace {

using Values = std::function<c10::IValue(size_t)>;

void store_result(const Operand& place, const c10::IValue& value, const std::function<void(size_t, c10::IValue)>& put) {
  if (place.slot) put(*place.slot, value);
  if (!place.items) return;
  // The number of pieces in a split is fixed in the graph, so one with another number must not pass unseen.
  TORCH_CHECK(value.isList() && value.toListRef().size() == place.items->size(),
              "it gives another number of tensors than at the export");
  for (size_t index = 0; index < place.items->size(); ++index) {
    store_result((*place.items)[index], value.toListRef()[index], put);
  }
}

void run_step(const Step& step, const Values& values, const std::function<void(size_t, c10::IValue)>& put) {
  check_interrupt();
  torch::jit::Stack stack;
  for (const Operand& argument : step.arguments) stack.push_back(argument.value(values));
  step.run(stack);
  for (size_t index = 0; index < step.results.size(); ++index) store_result(step.results[index], stack.at(index), put);
}

void bind(Step& step, const ModelSpec& spec, const Target& target) {
  if (step.op.starts_with("aten::")) {
    bind_to_aten(step, spec.path);
  } else if (step.op == "weight") {
    const TensorRef& ref = spec.tensors.at(step.arguments.at(0).constant.toStringRef());
    step.run = [ref, target](torch::jit::Stack& stack) { stack = {read_as_stored(ref).to(target.device)}; };
  } else {
    bind_to_arithmetic(step);
  }
}

std::string op_without_overload(const Step& step) {
  return step.op.substr(0, step.op.find('.'));
}

/// Works out the values that depend on the weights alone, such as a weight with weight norm. Nothing is kept, so that
/// a layer's weights are freed once our op has packed them.
class Constants {
 public:
  Constants(const Graph& graph, const Writes& writes) : makers_(graph.slots), costs_(graph.slots, kMostSteps + 1) {
    for (const Step& step : graph.steps) {
      size_t cost = 1;
      for (const size_t slot : step.slots_read()) cost += costs_[slot];
      for (const size_t slot : step.slots_made()) {
        makers_[slot] = &step;
        if (!writes.may_change(slot)) costs_[slot] = std::min(cost, kMostSteps + 1);
      }
    }
  }

  std::optional<c10::IValue> value_of(const Operand& operand) const {
    bool is_constant = true;
    operand.for_each_slot([&](size_t slot) { is_constant = is_constant && costs_[slot] <= kMostSteps; });
    return is_constant ? std::optional(operand.value([this](size_t slot) { return compute(slot); })) : std::nullopt;
  }

 private:
  static constexpr size_t kMostSteps = 32;

  c10::IValue compute(size_t wanted) const {
    c10::IValue result;
    const auto keep = [&](size_t slot, c10::IValue value) {
      if (slot == wanted) result = std::move(value);
    };
    run_step(*makers_[wanted], [this](size_t slot) { return compute(slot); }, keep);
    return result;
  }

  std::vector<const Step*> makers_;
  std::vector<size_t> costs_;  // The steps that each slot takes. It is over the most for one that is not constant.
};

/// Our ops lay their results out in their own way. That changes nothing unless the graph reads strides, or sees a
/// write through a result that is a view in one layout and a copy in another.
bool counts_on_strides(const Graph& graph, const Writes& writes) {
  return std::ranges::any_of(graph.steps, [&](const Step& step) {
    const auto has = [&](const char* word) { return step.op.find(word) != std::string::npos; };
    if (has("as_strided") || has("sym_stride") || has("storage_offset") || has("view_as_complex")) return true;
    if (step.op == "aten::view.dtype") return true;
    const bool may_copy = has("view") || has("reshape") || has("flatten") || has("contiguous") || has("ravel");
    return may_copy &&
           std::ranges::any_of(step.shared_slots, [&](size_t slot) { return writes.may_change_visibly(slot); });
  });
}

/// A view fails where the layout does not allow one, and a reshape then copies.
void turn_views_into_reshapes(Graph& graph, const std::string& path) {
  for (Step& step : graph.steps) {
    if (step.op != "aten::view" && step.op != "aten::_unsafe_view" && step.op != "aten::view_as") continue;
    const bool as_other = step.op == "aten::view_as";
    step = {as_other ? "aten::reshape_as" : "aten::reshape",
            {"self", as_other ? "other" : "shape"},
            step.arguments,
            step.results};
    bind_to_aten(step, path);
  }
}

std::vector<Call> calls_of(const Graph& graph, const Constants& constants) {
  std::vector<std::vector<size_t>> users(graph.slots);
  for (size_t place = 0; place < graph.steps.size(); ++place) {
    for (const size_t slot : graph.steps[place].slots_read()) users[slot].push_back(place);
  }
  graph.result.for_each_slot([&](size_t slot) { users[slot].push_back(Call::kResult); });
  std::vector<Call> calls;
  for (const Step& step : graph.steps) {
    const auto constant = [&step, &constants](size_t index) {
      const auto value = constants.value_of(step.arguments[index]);
      return value ? std::optional(argument_of(step, index, *value)) : std::nullopt;
    };
    Call& call = calls.emplace_back(Call{op_without_overload(step), step.arguments.size(), constant});
    const auto result = step.results.size() == 1 ? step.results.front().slot : std::nullopt;
    if (result && step.written_slots.empty()) call.users = users[*result];
  }
  return calls;
}

void apply_rewrite(Graph& graph, const Writes& writes, const std::string& path, const Target& target) {
  const bool keeps_strides = counts_on_strides(graph, writes);
  if (!keeps_strides) turn_views_into_reshapes(graph, path);
  const Constants constants(graph, writes);
  for (auto& [place, replacement] : rewrite(calls_of(graph, constants), keeps_strides, target)) {
    Step& step = graph.steps[place];
    step.arguments.resize(replacement.inputs);
    // A fused activation is left with a result that nothing reads, and so is dropped.
    std::swap(step.results, graph.steps[replacement.last_call].results);
    step.run = [own = std::move(replacement)](torch::jit::Stack& stack) {
      std::vector<at::Tensor> inputs;
      for (const c10::IValue& value : stack) inputs.push_back(value.toTensor());
      stack = {own(inputs)};
    };
  }
}

/// A step with no results is a check, and stays.
void drop_unused_steps(Graph& graph) {
  std::vector<bool> needed(graph.slots);
  graph.result.for_each_slot([&](size_t slot) { needed[slot] = true; });
  std::vector<Step> kept;
  for (Step& step : std::views::reverse(graph.steps)) {
    const auto made = step.slots_made();
    const bool is_used = std::ranges::any_of(made, [&](size_t slot) { return needed[slot]; });
    if (!is_used && !made.empty() && step.written_slots.empty()) continue;
    for (const size_t slot : step.slots_read()) needed[slot] = true;
    kept.push_back(std::move(step));
  }
  graph.steps.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

class Interpreter {
 public:
  /// Reads the weights that the steps still use.
  explicit Interpreter(Graph graph) : graph_(std::move(graph)), weights_(graph_.slots) {
    const auto is_weight = [](const Step& step) { return step.op == "weight"; };
    for (const Step& step : graph_.steps | std::views::filter(is_weight)) {
      run_step(step, {}, [&](size_t slot, c10::IValue weight) { weights_[slot] = std::move(weight); });
    }
    std::erase_if(graph_.steps, is_weight);
    freed_after_.resize(graph_.steps.size() + 1);
    const auto last = last_uses(graph_);
    for (size_t slot = 0; slot < last.size(); ++slot) freed_after_[last[slot]].push_back(slot);
  }

  c10::IValue operator()(const at::Tensor& input) const {
    auto values = weights_;
    values[0] = input;
    const Values value_of = [&](size_t slot) { return values[slot]; };
    for (size_t place = 0; place < graph_.steps.size(); ++place) {
      run_step(graph_.steps[place], value_of, [&](size_t slot, c10::IValue value) { values[slot] = std::move(value); });
      for (const size_t slot : freed_after_[place]) values[slot] = {};
    }
    return graph_.result.value(value_of);
  }

 private:
  Graph graph_;
  std::vector<c10::IValue> weights_;              // By slot.
  std::vector<std::vector<size_t>> freed_after_;  // For each step, the slots that no later one reads.
};

}  // namespace

Loaded load_graph(const ModelSpec& spec, const Target& target) {
  Graph graph(spec.graph, target.device);
  for (Step& step : graph.steps) bind(step, spec, target);
  const Writes writes(graph);
  for (const Step& step : graph.steps) {
    if (step.op != "weight" || !writes.may_change(step.slots_made().at(0))) continue;
    throw Failure("MODEL_UNSUPPORTED", spec.path, " changes its own tensor ", step.arguments[0].constant.toStringRef(),
                  " as it runs, so one clip could change the tokens of the next. ",
                  "Call eval() on the model, keep no state in forward, and export again.");
  }
  apply_rewrite(graph, writes, spec.path, target);
  drop_unused_steps(graph);
  const auto interpreter = std::make_shared<const Interpreter>(std::move(graph));
  return {
      [interpreter](const at::Tensor& input) { return (*interpreter)(input); },
      spec.tensors.contains("codebook") ? read_as_stored(spec.tensors.at("codebook")).to(target.device) : at::Tensor()};
}

}  // namespace speechtok::programs
