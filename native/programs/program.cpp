#include "programs/program.h"

#include <ATen/ops/stack.h>

#include <algorithm>
#include <limits>
#include <map>

#include "core/interrupt.h"

namespace speechtok::programs {
namespace {

/// TorchScript's interpreter puts a traceback first and the cause last.
std::string cause_of(const std::exception& error) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  std::string text = torch_error != nullptr ? torch_error->what_without_backtrace() : error.what();
  text.erase(text.find_last_not_of(" .\n") + 1);
  TORCH_CHECK_WITH(OutOfMemoryError, !tells_of_no_memory(error.what()), text.substr(text.rfind('\n') + 1));
  return text.substr(text.rfind('\n') + 1);
}

int64_t limit_of(const ModelSpec& spec, const std::string& name, int64_t fallback) {
  return spec.settings.has(name) ? spec.settings.integer(name) : fallback;
}

Loaded load(const ModelSpec& spec, const Target& target) {
  try {
    return spec.graph.empty() ? load_torchscript(spec.path, target) : load_graph(spec, target);
  } catch (const Failure&) {
    throw;
  } catch (const std::exception& error) {
    throw Failure("MODEL_INVALID", spec.path, " can't be loaded as ", spec.graph.empty() ? "TorchScript" : "an export",
                  ": ", cause_of(error), ". Export it again.");
  }
}

}  // namespace

// A CPU gains nothing from a batch, and keeps more of a single chunk in its caches.
Program::Program(const ModelSpec& spec, const Target& target)
    : path_(spec.path),
      least_length_(limit_of(spec, "leastLength", 0)),
      most_length_(limit_of(spec, "mostLength", std::numeric_limits<int64_t>::max())),
      most_batch_(target.is_tuned_gpu() ? limit_of(spec, "mostBatch", 1) : 1),
      loaded_(load(spec, target)) {}

std::vector<at::Tensor> Program::operator()(const std::vector<at::Tensor>& inputs) const {
  std::map<int64_t, std::vector<size_t>> by_length;
  for (size_t index = 0; index < inputs.size(); ++index) {
    require_in_range(inputs[index]);
    by_length[inputs[index].size(-1)].push_back(index);
  }
  std::vector<at::Tensor> outputs(inputs.size());
  for (const auto& [length, indices] : by_length) {
    for (size_t first = 0; first < indices.size(); first += most_batch_) {
      std::vector<at::Tensor> batch(std::min(most_batch_, indices.size() - first));
      for (size_t place = 0; place < batch.size(); ++place) batch[place] = inputs[indices[first + place]];
      // Stacking copies, so a program that writes to its input harms nothing.
      const auto results = run(at::stack(batch)).unbind(/*dim=*/0);
      for (size_t place = 0; place < batch.size(); ++place) outputs[indices[first + place]] = results[place];
    }
  }
  return outputs;
}

void Program::require_in_range(const at::Tensor& input) const {
  const int64_t length = input.size(-1);
  if (length >= least_length_ && length <= most_length_) return;
  const bool is_audio = input.dim() == 1;
  const auto problem =
      c10::str(path_, " is given ", length, is_audio ? " samples" : " frames", ", but its graph takes ");
  const char* code = length < least_length_ ? "AUDIO_TOO_SHORT" : "AUDIO_TOO_LONG";
  if (least_length_ == most_length_) {
    throw Failure(code, problem, "exactly ", least_length_, ". Export it with that axis in dynamic_shapes.");
  }
  if (length < least_length_) {
    throw Failure(code, problem, "at least ", least_length_,
                  ". If that is the last chunk of a longer recording, give --max-chunk 0. ",
                  "Otherwise pad the audio, or export it for a wider range.");
  }
  throw Failure(code, problem, "at most ", most_length_, ". Export it for a wider range",
                is_audio ? c10::str(", or give --max-chunk ", most_length_, " or less.") : ".");
}

at::Tensor Program::run(const at::Tensor& batch) const {
  check_interrupt();
  c10::IValue result;
  try {
    result = loaded_.forward(batch);
  } catch (const std::exception& error) {
    throw Failure("MODEL_INVALID", path_, " failed on an input of shape ", batch.sizes(), ": ", cause_of(error), ".");
  }
  if (!result.isTensor() || result.toTensor().dim() != 3 || result.toTensor().size(0) != batch.size(0)) {
    throw Failure("MODEL_INVALID", path_,
                  " does not return one tensor of three axes from forward, with the batch first. ",
                  "Wrap the model in a module that does, and export that.");
  }
  return result.toTensor();
}

}  // namespace speechtok::programs
