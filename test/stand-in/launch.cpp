// Every op on the CUDA dispatch key comes here. It is computed by the CPU's kernel, on host views of its tensors.

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <algorithm>
#include <map>
#include <set>

#include "kernels.h"
#include "ledger.h"
#include "memory.h"
#include "runtime.h"
#include "settings.h"

namespace stand_in {
namespace {

using Kernel = Values (*)(const Call&);

const std::map<std::string, Kernel>& own_kernels() {
  static const std::map<std::string, Kernel> kernels{
      {"mm", cublas_product},
      {"addmm", cublas_product},
      {"bmm", cublas_product},
      {"baddbmm", cublas_product},
      {"_flash_attention_forward", flash_attention},
      {"_efficient_attention_forward", efficient_attention},
      {"_thnn_fused_lstm_cell", fused_lstm_cell},
      {"native_layer_norm", layer_norm},
  };
  return kernels;
}

/// The host must know these ops' results, or the size of them, before it can go on.
bool makes_host_wait(const std::string& name) {
  static const std::set<std::string> names{"_local_scalar_dense", "bincount", "equal", "masked_select", "nonzero"};
  return names.contains(name);
}

class Launch {
 public:
  Launch(const c10::OperatorHandle& op, Values arguments)
      : op_(op), name_(op.schema().name().substr(std::size("aten::") - 1)), call_{op.schema(), std::move(arguments)} {
    for (size_t index = 0; index < call_.arguments.size(); ++index) take(index);
  }

  Values run() {
    TORCH_CHECK(settings().capability >= kTuring,
                "CUDA error: no kernel image is available for execution on the device");
    const c10::OptionalDeviceGuard guard(device_);
    note_schema(call_.schema);
    Values results = compute();
    for (size_t index = 0; index < results.size(); ++index) {
      if (results[index].isTensor()) results[index] = give_back(index, results[index].toTensor());
    }
    // CUDA joins 128 tensors in one launch.
    for (size_t joined = 128; name_ == "cat" && joined < tensors_; joined += 128) note_launch(name_, 0);
    note_launch(name_, bytes_);
    if (makes_host_wait(name_)) wait_for_device();
    return results;
  }

 private:
  struct Written {
    at::Tensor on_device;
    at::Tensor on_host;
  };

  void take(size_t index) {
    const c10::Argument& argument = call_.schema.arguments()[index];
    c10::IValue& value = call_.arguments[index];
    if (value.isDevice()) {
      device_ = value.toDevice();
      value = c10::Device(c10::kCPU);
    } else if (value.isTensor()) {
      value = take(value.toTensor(), argument);
    } else if (value.isList()) {
      const auto list = value.toList().copy();
      for (size_t item = 0; item < list.size(); ++item) {
        if (list.get(item).isTensor()) list.set(item, take(list.get(item).toTensor(), argument));
      }
      value = list;
    }
  }

  at::Tensor take(const at::Tensor& tensor, const c10::Argument& argument) {
    // A single number may come from the host.
    if (!tensor.defined() || (tensor.is_cpu() && tensor.dim() == 0)) return tensor;
    TORCH_CHECK(tensor.is_cuda() && tensor.device() == device_.value_or(tensor.device()), name_,
                ": Expected all tensors to be on the same device, but ", argument.name(), " is on ", tensor.device());
    device_ = tensor.device();
    ++tensors_;
    const bool unread = argument.name() == "self" && call_["beta"].isScalar() && call_["beta"].toScalar().equal(0);
    bytes_ += unread ? 0 : bytes_of(tensor);
    auto host = on_host(tensor);
    if (argument.alias_info() != nullptr && argument.alias_info()->isWrite()) written_.push_back({tensor, host});
    return host;
  }

  Values compute() const {
    if (const auto own = own_kernels().find(name_); own != own_kernels().end()) return own->second(call_);
    const auto has_size = [](const Written& result) { return result.on_host.numel() > 0; };
    Values stack;
    if (settings().dry && written_.size() == call_.schema.returns().size() && std::ranges::all_of(written_, has_size)) {
      for (const Written& result : written_) stack.emplace_back(result.on_host);
      return stack;
    }
    stack = call_.arguments;
    op_.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
    return stack;
  }

  at::Tensor give_back(size_t index, const at::Tensor& host) {
    if (!host.defined()) return host;
    if (name_ == settings().broken_op && host.dim() > 0) {
      const auto every_other = host.slice(/*dim=*/-1, 0, std::nullopt, /*step=*/2);
      every_other.copy_(every_other.mul(0.5));
    }
    if (index >= written_.size()) {
      bytes_ += bytes_of(host);
      return on_device(host);
    }
    const at::Tensor& result = written_[index].on_device;
    // The kernel has given an empty result its size, in memory of the host.
    if (result.sizes() != host.sizes()) {
      bytes_ += bytes_of(host);
      on_host(result.resize_(host.sizes())).copy_(host);
    }
    return result;
  }

  const c10::OperatorHandle& op_;
  std::string name_;
  Call call_;
  std::optional<c10::Device> device_;
  std::vector<Written> written_;
  size_t tensors_ = 0;
  int64_t bytes_ = 0;
};

void launch(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  // A view touches no memory, so the CPU's kernel can take the device's tensors as they are.
  if (schema.hasAnyAliasInfo() && !schema.is_mutable()) {
    op.callBoxedForDispatchKey(c10::DispatchKey::CPU, *stack);
    return;
  }
  for (auto& result : Launch(op, torch::jit::pop(*stack, schema.arguments().size())).run()) {
    stack->push_back(std::move(result));
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-throwing-static-initialization): libtorch's way to register.
TORCH_LIBRARY_IMPL(_, CUDA, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<launch>());
}

// libtorch would take these apart on a device that it has no kernel for, where CUDA runs them whole.
TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  for (const char* name : {"convolution", "native_layer_norm", "native_group_norm", "mse_loss"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<launch>());
  }
}
// NOLINTEND(bugprone-throwing-static-initialization)

}  // namespace stand_in
