// Loads TorchScript, and applies the rewrite to its graph. torch::jit is slow to compile, so only this file has it.

#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>
#include <torch/csrc/jit/passes/freeze_module.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/runtime/custom_operator.h>
#include <torch/csrc/jit/serialization/import.h>

#include <algorithm>
#include <utility>

#include "programs/program.h"
#include "programs/rewrite.h"

namespace speechtok::programs {
namespace {

namespace jit = torch::jit;

struct HeldReplacement : torch::CustomClassHolder {
  explicit HeldReplacement(Replacement own) : replacement(std::move(own)) {}

  Replacement replacement;
};

/// The operator that calls a Replacement. Its name is this copy's own, as a process may hold two versions of the addon.
c10::Symbol call_symbol() {
  static const char marker = 0;
  static const std::string name = "speechtok::call_" + std::to_string(reinterpret_cast<uintptr_t>(&marker));
  static const jit::RegisterOperators registered({jit::Operator(
      name + "(Capsule replacement, Tensor[] inputs) -> Tensor",
      [](jit::Stack& stack) {
        const auto inputs = jit::pop(stack).toTensorVector();
        const auto capsule = jit::pop(stack).toCapsule();
        jit::push(stack, static_cast<const HeldReplacement&>(*capsule).replacement(inputs));
      },
      c10::AliasAnalysisKind::FROM_SCHEMA)});
  return c10::Symbol::fromQualString(name);
}

/// The nodes of forked functions are left out, since those have graphs of their own.
void collect_nodes(jit::Block* block, std::vector<jit::Node*>& nodes) {
  for (jit::Node* node : block->nodes()) {
    nodes.push_back(node);
    for (jit::Block* inner : node->blocks()) collect_nodes(inner, nodes);
  }
}

/// Tracing writes the device that it ran on into the graph, and freezing may already have made tensors there.
void move_constants(const std::vector<jit::Node*>& nodes, c10::Device device) {
  for (jit::Node* node : nodes) {
    if (node->kind() != c10::prim::Constant) continue;
    const auto value = jit::toIValue(node->output()).value_or(c10::IValue());
    if (value.isDevice()) node->s_(c10::attr::value, device.str());
    // A tensor with no axes stands for a number, and may meet tensors of any device.
    if (value.isTensor() && value.toTensor().dim() > 0) node->t_(c10::attr::value, value.toTensor().to(device));
  }
}

std::vector<Call> calls_of(const std::vector<jit::Node*>& nodes) {
  std::map<const jit::Node*, size_t> places;
  for (const jit::Node* node : nodes) places.emplace(node, places.size());
  std::vector<Call> calls;
  for (const jit::Node* node : nodes) {
    const auto constant = [node](size_t index) { return jit::toIValue(node->input(index)); };
    Call& call = calls.emplace_back(Call{node->kind().toQualString(), node->inputs().size(), constant});
    if (node->outputs().size() != 1) continue;
    for (const jit::Use& use : node->output()->uses()) {
      call.users.push_back(places.contains(use.user) ? places.at(use.user) : Call::kResult);
    }
  }
  return calls;
}

void apply_rewrite(jit::Module& module, const std::vector<jit::Node*>& nodes, const Target& target) {
  const auto graph = module.get_method("forward").graph();
  const bool keeps_strides = std::ranges::any_of(nodes, [](const jit::Node* node) {
    const auto kind = node->kind();
    return kind == c10::aten::view || kind == c10::aten::view_as || kind == c10::aten::as_strided;
  });
  for (auto& [place, replacement] : rewrite(calls_of(nodes), keeps_strides, target)) {
    const jit::WithInsertPoint before(nodes[place]);
    const auto inputs = nodes[place]->inputs().slice(0, replacement.inputs);
    jit::Value* list = graph->insertNode(graph->createList(c10::TensorType::get(), inputs))->output();
    jit::Value* replaced = nodes[replacement.last_call]->output();
    // A capsule can't be a constant of the graph, so it becomes an attribute of the module.
    const std::string name = "speechtok_replacement_" + std::to_string(module.num_slots());
    const auto held = c10::make_intrusive<HeldReplacement>(std::move(replacement));
    module.register_attribute(name, c10::CapsuleType::get(), c10::IValue::make_capsule(held));
    jit::Value* capsule = graph->insertGetAttr(graph->inputs().front(), name);
    replaced->replaceAllUsesWith(graph->insert(call_symbol(), {capsule, list}));
  }
  jit::EliminateDeadCode(graph);
}

}  // namespace

Loaded load_torchscript(const std::string& path, const Target& target) {
  jit::Module module = jit::load(path, target.device, /*load_debug_files=*/false);
  // Freezing drops the buffers that forward does not use.
  const bool has_codebook = module.hasattr("codebook") && module.attr("codebook").isTensor();
  const auto codebook = has_codebook ? module.attr("codebook").toTensor().detach() : at::Tensor();
  // A module that was saved frozen has no training flag left.
  if (module.hasattr("training")) {
    module.eval();
    module = jit::freeze_module(module);
  }
  std::vector<jit::Node*> nodes;
  collect_nodes(module.get_method("forward").graph()->block(), nodes);
  move_constants(nodes, target.device);
  apply_rewrite(module, nodes, target);
  const auto forward = [method = module.get_method("forward"), module](const at::Tensor& input) {
    // The optimising executor specialises on shapes, and would compile again for nearly every utterance.
    const jit::GraphOptimizerEnabledGuard as_written(false);
    return method({input});
  };
  return {forward, codebook};
}

}  // namespace speechtok::programs
