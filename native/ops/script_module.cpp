#include "ops/script_module.h"

#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>
#include <torch/csrc/jit/passes/freeze_module.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>

#include <utility>

#include "core/failure.h"
#include "core/interrupt.h"
#include "ops/onednn.h"
#include "ops/tuning.h"

namespace speechtok::ops {
namespace {

namespace jit = torch::jit;

/// The interpreter puts a traceback first and the cause last.
std::string cause_of(const std::exception& error) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  std::string text = torch_error != nullptr ? torch_error->what_without_backtrace() : error.what();
  text.erase(text.find_last_not_of(" .\n") + 1);
  return text.substr(text.rfind('\n') + 1);
}

/// Sends each aten::linear with constant weights to oneDNN. Its packed tensors can't be graph constants, so they
/// become attributes of the module. Linear layers inside loops and branches stay as they are.
void prepack_linears(jit::Module& module) {
  const auto graph = module.get_method("forward").graph();
  for (jit::Node* node : graph->nodes()) {
    if (node->kind() != c10::aten::linear) continue;
    const auto weight = jit::constant_as<at::Tensor>(node->input(1));
    if (!weight || weight->dim() != 2 || weight->scalar_type() != c10::kFloat) continue;
    check_interrupt();
    const std::string name = "speechtok_packed_" + std::to_string(module.num_slots());
    module.register_attribute(name, c10::TensorType::get(), onednn::pack(weight->contiguous()));
    const jit::WithInsertPoint before(node);
    jit::Value* packed = graph->insertGetAttr(graph->inputs().front(), name);
    jit::Value* no_scalars =
        graph->insertNode(graph->createList(c10::OptionalType::create(c10::NumberType::get()), {}))->output();
    node->output()->replaceAllUsesWith(
        graph->insert(c10::Symbol::fromQualString("mkldnn::_linear_pointwise"),
                      {node->input(0), packed, node->input(2), std::string("none"), no_scalars, std::string()}));
  }
  jit::EliminateDeadCode(graph);
}

}  // namespace

struct ScriptModule::Program {
  jit::Module module;
};

ScriptModule::ScriptModule(std::string path, const Target& target, const std::string& kept_buffer)
    : path_(std::move(path)) {
  if (target.precision != c10::kFloat) {
    throw Failure("MODEL_UNSUPPORTED", path_, " is a TorchScript export, which runs in fp32 only. ",
                  "Leave out --precision, or use the original checkpoint.");
  }
  try {
    jit::Module module = jit::load(path_, target.device, /*load_debug_files=*/false);
    if (module.hasattr(kept_buffer) && module.attr(kept_buffer).isTensor()) {
      buffer_ = module.attr(kept_buffer).toTensor().detach().to(c10::kFloat).contiguous();
    }
    // A module that was saved frozen has no training flag left.
    if (module.hasattr("training")) {
      module.eval();
      module = jit::freeze_module(module);
    }
    if (allows_onednn(target)) prepack_linears(module);
    program_ = std::make_unique<Program>(Program{std::move(module)});
  } catch (const Failure&) {
    throw;
  } catch (const std::exception& error) {
    throw Failure("MODEL_INVALID", path_, " can't be loaded as TorchScript: ", cause_of(error),
                  ". Export it again with models/export_torchscript.py.");
  }
}

ScriptModule::ScriptModule(ScriptModule&&) noexcept = default;
ScriptModule::~ScriptModule() = default;

at::Tensor ScriptModule::operator()(const at::Tensor& input) const {
  check_interrupt();
  // The optimising executor specialises on shapes, and would compile again for nearly every utterance.
  const jit::GraphOptimizerEnabledGuard as_written(false);
  c10::IValue result;
  try {
    result = program_->module.forward({input});
  } catch (const std::exception& error) {
    // The interpreter rethrows everything as one type, so only the text tells that memory ran out.
    TORCH_CHECK_WITH(OutOfMemoryError, std::string_view(error.what()).find("out of memory") == std::string_view::npos,
                     cause_of(error));
    throw Failure("MODEL_INVALID", path_, " failed on an input of shape ", input.sizes(), ": ", cause_of(error), ".");
  }
  if (!result.isTensor() || result.toTensor().dim() != 3 || result.toTensor().size(0) != 1) {
    throw Failure("MODEL_INVALID", path_, " does not return one tensor of three dimensions from forward. ",
                  "Export it again with models/export_torchscript.py.");
  }
  return result.toTensor().squeeze(0).to(c10::kFloat);
}

}  // namespace speechtok::ops
