#include "ops/script_module.h"

#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/passes/freeze_module.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>

#include <utility>

#include "core/failure.h"
#include "core/interrupt.h"
#include "ops/script_rewrite.h"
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

}  // namespace

struct ScriptModule::Program {
  jit::Module module;
};

ScriptModule::ScriptModule(std::string path, const Target& target, const std::string& kept_buffer)
    : path_(std::move(path)) {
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
    if (kernels_for(target) != nullptr || target.is_tuned_gpu() || target.splits_factors())
      rewrite_to_tuned_ops(module, target);
    program_ = std::make_unique<Program>(Program{std::move(module)});
  } catch (const Failure&) {
    throw;
  } catch (const std::exception& error) {
    TORCH_CHECK_WITH(OutOfMemoryError, !tells_of_no_memory(error.what()), cause_of(error));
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
    TORCH_CHECK_WITH(OutOfMemoryError, !tells_of_no_memory(error.what()), cause_of(error));
    throw Failure("MODEL_INVALID", path_, " failed on an input of shape ", input.sizes(), ": ", cause_of(error), ".");
  }
  if (!result.isTensor() || result.toTensor().dim() != 3 || result.toTensor().size(0) != 1) {
    throw Failure("MODEL_INVALID", path_, " does not return one tensor of three dimensions from forward. ",
                  "Export it again with models/export_torchscript.py.");
  }
  return result.toTensor().squeeze(0).to(c10::kFloat);
}

}  // namespace speechtok::ops
