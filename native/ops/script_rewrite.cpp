#include "ops/script_rewrite.h"

#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>
#include <torch/csrc/jit/runtime/custom_operator.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/interrupt.h"
#include "ops/attention.h"
#include "ops/conv.h"
#include "ops/linear.h"

namespace speechtok::ops {
namespace {

namespace jit = torch::jit;

using Inputs = std::vector<at::Tensor>;

/// What stands in for a node. It takes the node's first `inputs` arguments.
struct Replacement : torch::CustomClassHolder {
  size_t inputs = 1;
  std::function<at::Tensor(const Inputs&)> run;
  bool takes_narrow = false;
  bool may_give_narrow = false;  // The graph's own nodes count on float32.
};

/// The operator that calls a Replacement. Its name is this copy's own, as a process may hold two versions of the addon.
c10::Symbol call_symbol() {
  static const char marker = 0;
  static const std::string name = "speechtok::call_" + std::to_string(reinterpret_cast<uintptr_t>(&marker));
  static const jit::RegisterOperators registered({jit::Operator(
      name + "(Capsule replacement, Tensor[] inputs) -> Tensor",
      [](jit::Stack& stack) {
        const Inputs inputs = jit::pop(stack).toTensorVector();
        const auto capsule = jit::pop(stack).toCapsule();
        const auto& replacement = static_cast<const Replacement&>(*capsule);
        const auto result = replacement.run(inputs);
        // Our products work in float32. Any other op gives the type that it was given.
        const auto expected = replacement.takes_narrow ? c10::kFloat : inputs.front().scalar_type();
        jit::push(stack, replacement.may_give_narrow ? result : result.to(expected));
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

c10::IValue setting(const jit::Node* node, size_t index) {
  return jit::toIValue(node->input(index)).value_or(c10::IValue("not a constant"));
}

/// Gives a float32 constant, an undefined tensor for None, or nullopt for any other value.
std::optional<at::Tensor> parameter(const jit::Node* node, size_t index) {
  const auto value = setting(node, index);
  if (value.isNone()) return at::Tensor();
  if (!value.isTensor() || value.toTensor().scalar_type() != c10::kFloat) return std::nullopt;
  return value.toTensor().detach().contiguous();
}

std::optional<int64_t> only_integer(const c10::IValue& value) {
  if (!value.isIntList() || value.toIntList().size() != 1) return std::nullopt;
  return value.toIntList().get(0);
}

bool is_false(const c10::IValue& value) {
  return value.isBool() && !value.toBool();
}

std::optional<Activation> activation_of(const jit::Node* node) {
  if (node->kind() != c10::aten::gelu || node->inputs().size() != 2 || !setting(node, 1).isString())
    return std::nullopt;
  return setting(node, 1).toStringRef() == "tanh" ? Activation::kGeluTanh : Activation::kGelu;
}

/// Applies a function of [rows, width] along the last axis.
at::Tensor by_rows(const at::Tensor& input, const std::function<at::Tensor(const at::Tensor&)>& function) {
  auto shape = input.sizes().vec();
  const auto rows = function(input.reshape({-1, input.size(-1)}));
  shape.back() = rows.size(1);
  return rows.view(shape);
}

class Rewriter {
 public:
  Rewriter(jit::Module& module, const Target& target)
      : module_(module), graph_(module.get_method("forward").graph()), target_(target) {
    collect_nodes(graph_->block(), nodes_);
    keeps_strides_ = std::ranges::any_of(nodes_, [](const jit::Node* node) {
      const auto kind = node->kind();
      return kind == c10::aten::view || kind == c10::aten::view_as || kind == c10::aten::as_strided;
    });
  }

  void run() {
    for (jit::Node* node : nodes_) {
      if (node->outputs().size() != 1 || !node->hasUses()) continue;
      check_interrupt();
      // An activation that is the only user of the node's result is fused into the node.
      jit::Node* user = node->output()->uses().front().user;
      const bool fuses = node->output()->uses().size() == 1 && node->kind() != c10::aten::gelu &&
                         node->kind() != c10::aten::scaled_dot_product_attention;
      const auto activation = fuses ? activation_of(user) : std::nullopt;
      Replacement replacement = replacement_for(node, activation.value_or(Activation::kNone));
      if (replacement.run) insert(std::move(replacement), node, activation ? user : node);
    }
    jit::EliminateDeadCode(graph_);
    let_narrow_values_pass();
  }

 private:
  /// A result that goes only to our own products need not be widened on the way.
  void let_narrow_values_pass() {
    nodes_.clear();
    collect_nodes(graph_->block(), nodes_);
    // A replacement gets its inputs through a list.
    const auto takes_narrow = [this](const jit::Use& use) {
      if (use.user->kind() != c10::prim::ListConstruct || use.user->output()->uses().size() != 1) return false;
      const auto call = calls_.find(use.user->output()->uses().front().user);
      return call != calls_.end() && call->second->takes_narrow;
    };
    for (const jit::Node* node : nodes_) {
      if (const auto call = calls_.find(node); call != calls_.end()) {
        call->second->may_give_narrow = std::ranges::all_of(node->output()->uses(), takes_narrow);
      }
    }
  }

  Replacement replacement_for(const jit::Node* node, Activation activation) const {
    const auto kind = node->kind();
    if (kind == c10::aten::linear) return linear(node, activation);
    if (kind == c10::aten::conv1d) return conv(node, /*groups_at=*/6, activation);
    if (kind == c10::aten::_convolution && is_false(setting(node, 6))) return conv(node, /*groups_at=*/8, activation);
    if (kind == c10::aten::layer_norm) return norm(node, activation);
    if (kind == c10::aten::scaled_dot_product_attention) return unmasked_attention(node);
    if (const auto own = activation_of(node); own && target_.device.is_cpu()) return pointwise(*own);
    return {};
  }

  static Replacement of_one(std::function<at::Tensor(const at::Tensor&)> function) {
    Replacement replacement;
    replacement.run = [function = std::move(function)](const Inputs& inputs) { return function(inputs.at(0)); };
    return replacement;
  }

  static Replacement product(std::function<at::Tensor(const at::Tensor&)> function) {
    Replacement replacement = of_one(std::move(function));
    replacement.takes_narrow = true;
    return replacement;
  }

  Replacement linear(const jit::Node* node, Activation activation) const {
    const auto weight = parameter(node, 1);
    const auto bias = parameter(node, 2);
    if (!weight || !bias || weight->dim() != 2 || (bias->defined() && bias->numel() != weight->size(0))) return {};
    return product([layer = Linear(*weight, *bias, target_), activation](const at::Tensor& input) {
      return by_rows(input, [&](const at::Tensor& rows) { return layer(rows, activation); });
    });
  }

  /// The result keeps its channels last in memory, as the next norm or convolution wants them.
  Replacement conv(const jit::Node* node, size_t groups_at, Activation activation) const {
    const auto weight = parameter(node, 1);
    const auto bias = parameter(node, 2);
    const auto stride = only_integer(setting(node, 3));
    const auto padding = only_integer(setting(node, 4));
    const auto dilation = only_integer(setting(node, 5));
    const auto groups = setting(node, groups_at);
    if (!weight || !bias || !stride || !padding || !dilation || !groups.isInt() || weight->dim() != 3) return {};
    // A depthwise filter would fill one column of a panel.
    if (groups.toInt() < 1 || *padding < 0 || (groups.toInt() > 1 && weight->size(1) == 1)) return {};
    const Conv1d layer(*weight, *bias, {*stride, *dilation, groups.toInt(), *padding, *padding}, target_);
    return product([layer, activation, contiguous = keeps_strides_](const at::Tensor& input) {
      const auto batch = input.dim() == 2 ? input.unsqueeze(0) : input;
      TORCH_CHECK(layer.output_length(batch.size(2)) > 0, "the input is shorter than a convolution's kernel");
      const auto rows = layer(Packed::join(batch.transpose(1, 2).unbind(0)), activation).rows;
      auto output = rows.unflatten(0, {batch.size(0), -1}).transpose(1, 2);
      if (input.dim() == 2) output = output.squeeze(0);
      return contiguous ? output.contiguous() : output;
    });
  }

  Replacement norm(const jit::Node* node, Activation activation) const {
    const auto scale = parameter(node, 2);
    const auto shift = parameter(node, 3);
    const auto epsilon = setting(node, 4);
    // Without a float32 scale, nothing says that the input is float32.
    if (!only_integer(setting(node, 1)) || !scale || !shift || !scale->defined() || !epsilon.isDouble()) return {};
    const Norm layer(*scale, *shift, epsilon.toDouble(), target_.in_float32());
    return of_one([layer, activation](const at::Tensor& input) {
      return by_rows(input, [&](const at::Tensor& rows) { return layer(rows, activation); });
    });
  }

  Replacement pointwise(Activation activation) const {
    return of_one([layer = Norm::none(target_), activation](const at::Tensor& input) {
      if (input.dim() != 3 || input.numel() == 0 || input.scalar_type() != c10::kFloat)
        return activate(input, activation);
      const auto apply = [&](const at::Tensor& rows) { return layer(rows, activation); };
      return input.is_contiguous() ? by_rows(input, apply) : by_rows(input.transpose(1, 2), apply).transpose(1, 2);
    });
  }

  Replacement unmasked_attention(const jit::Node* node) const {
    if (node->inputs().size() != 8) return {};
    const auto dropout = setting(node, 4);
    const auto scale = setting(node, 6);
    if (!setting(node, 3).isNone() || !dropout.isDouble() || dropout.toDouble() != 0 || !is_false(setting(node, 5)) ||
        !scale.isNone() || !is_false(setting(node, 7))) {
      return {};
    }
    Replacement replacement;
    replacement.inputs = 3;
    replacement.run = [target = target_, contiguous = keeps_strides_](const Inputs& parts) {
      const auto& queries = parts.at(0);  // [batch, heads, time, head width]
      if (queries.dim() != 4 || queries.numel() == 0 || queries.scalar_type() != c10::kFloat ||
          queries.sizes() != parts.at(1).sizes() || queries.sizes() != parts.at(2).sizes() || contiguous) {
        return at::scaled_dot_product_attention(queries, parts.at(1), parts.at(2));
      }
      const auto qkv = at::stack({queries.transpose(1, 2), parts[1].transpose(1, 2), parts[2].transpose(1, 2)}, 2);
      const auto rows = attention(Packed::join(qkv.flatten(2).unbind(0)), queries.size(1), {}, target);
      return rows.view({queries.size(0), queries.size(2), queries.size(1), -1}).transpose(1, 2);
    };
    return replacement;
  }

  /// A capsule can't be a constant of the graph, so it becomes an attribute of the module.
  void insert(Replacement replacement, jit::Node* node, jit::Node* last) {
    const jit::WithInsertPoint before(node);
    const auto inputs = node->inputs().slice(0, replacement.inputs);
    jit::Value* list = graph_->insertNode(graph_->createList(c10::TensorType::get(), inputs))->output();
    const std::string name = "speechtok_replacement_" + std::to_string(module_.num_slots());
    const auto held = c10::make_intrusive<Replacement>(std::move(replacement));
    module_.register_attribute(name, c10::CapsuleType::get(), c10::IValue::make_capsule(held));
    jit::Value* capsule = graph_->insertGetAttr(graph_->inputs().front(), name);
    jit::Value* result = graph_->insert(call_symbol(), {capsule, list});
    last->output()->replaceAllUsesWith(result);
    calls_[result->node()] = held;
  }

  jit::Module& module_;
  std::shared_ptr<jit::Graph> graph_;
  Target target_;
  std::vector<jit::Node*> nodes_;
  std::map<const jit::Node*, c10::intrusive_ptr<Replacement>> calls_;
  bool keeps_strides_;  // Whether the graph may count on the strides that ATen would give.
};

}  // namespace

void rewrite_to_tuned_ops(jit::Module& module, const Target& target) {
  Rewriter(module, target).run();
}

}  // namespace speechtok::ops
