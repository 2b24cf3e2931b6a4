#include "memory.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <array>
#include <atomic>
#include <cstring>

#include "ledger.h"
#include "runtime.h"
#include "settings.h"

namespace stand_in {
namespace {

constexpr uintptr_t kDeviceBit = uintptr_t{1} << 62;
constexpr size_t kBlockAlignment = 512;  // As in libtorch's own allocator.

std::array<std::atomic<int64_t>, 128> bytes_in_use;

c10::DataPtr host_memory(size_t bytes) {
  if (!settings().dry) return c10::GetAllocator(c10::kCPU)->allocate(bytes);
  // Pages from calloc cost nothing until they are touched, and their zeros are valid as indices.
  void* zeros = std::calloc(bytes, 1);
  return {zeros, zeros, std::free, c10::kCPU};
}

class Block {
 public:
  Block(size_t bytes, c10::Device device)
      : bytes_(static_cast<int64_t>(bytes)),
        in_use_(bytes_in_use.at(device.index())),
        memory_(host_memory(bytes + kBlockAlignment)) {
    in_use_ += bytes_;
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { in_use_ -= bytes_; }

  bool fits() const { return memory_ && static_cast<double>(in_use_) <= settings().bytes; }
  uintptr_t address() const {
    return (reinterpret_cast<uintptr_t>(memory_.get()) / kBlockAlignment + 1) * kBlockAlignment;
  }

 private:
  int64_t bytes_;
  std::atomic<int64_t>& in_use_;
  c10::DataPtr memory_;
};

void* pointer_to(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): the bit is set in the number.
}

struct Memory final : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    auto block = std::make_unique<Block>(bytes, current_device());
    TORCH_CHECK_WITH(OutOfMemoryError, block->fits(), "CUDA out of memory. Tried to allocate ", bytes, " bytes.");
    // These bytes are NaN in every float type, so that an element that nothing wrote shows.
    if (!settings().dry) std::memset(pointer_to(block->address()), 0xFF, bytes);
    void* data = pointer_to(block->address() | kDeviceBit);
    return {data, block.release(), [](void* owned) { delete static_cast<Block*>(owned); }, current_device()};
  }

  void copy_data(void* /*to*/, const void* /*from*/, size_t /*bytes*/) const override {
    TORCH_CHECK(false, "The stand-in device has no copy on write.");
  }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex /*index*/) override { return {}; }
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {}
  void resetPeakStats(c10::DeviceIndex /*index*/) override {}
};

at::Tensor allocate_strided(at::IntArrayRef size, at::IntArrayRef stride, std::optional<c10::ScalarType> type,
                            std::optional<c10::Layout> /*layout*/, std::optional<c10::Device> device,
                            std::optional<bool> /*pinned*/) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_strided_generic(size, stride, &allocator(), c10::DispatchKeySet(c10::DispatchKey::CUDA),
                                           type.value_or(c10::kFloat));
}

at::Tensor allocate_dense(at::IntArrayRef size, std::optional<c10::ScalarType> type,
                          std::optional<c10::Layout> /*layout*/, std::optional<c10::Device> device,
                          std::optional<bool> /*pinned*/, std::optional<c10::MemoryFormat> format) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_generic(size, &allocator(), c10::DispatchKeySet(c10::DispatchKey::CUDA),
                                   type.value_or(c10::kFloat), format);
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): the op's schema asks for it.
/// ATen resizes only results that it is about to write, so the contents are not kept.
const at::Tensor& resize_result(const at::Tensor& tensor, at::IntArrayRef size,
                                std::optional<c10::MemoryFormat> /*format*/) {
  if (tensor.sizes() == size) return tensor;
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(size);
  if (tensor.nbytes() > tensor.storage().nbytes()) {
    tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(at::empty(size, tensor.options()).storage());
  }
  return tensor;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

at::Tensor& copy_values(at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  if (to.is_same(from) || to.numel() == 0) return to;
  const bool transfers = to.device() != from.device();
  const c10::DeviceGuard guard(to.is_cuda() ? to.device() : from.device());
  note_launch(transfers ? "transfer" : to.dtype() == from.dtype() ? "copy" : "cast", bytes_of(to) + bytes_of(from));
  if (to.is_cpu()) {
    deliver_later(to, on_host(from));
  } else if (!settings().dry) {
    on_host(to).copy_(on_host(from));
  }
  if (transfers && !non_blocking) wait_for_device();
  return to;
}

}  // namespace

c10::Allocator& allocator() {
  static Memory memory;
  return memory;
}

at::Tensor on_host(const at::Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_cuda()) return tensor;
  const at::TensorOptions options(tensor.scalar_type());
  if (tensor.numel() == 0) return at::empty(tensor.sizes(), options);
  const uintptr_t address = reinterpret_cast<uintptr_t>(tensor.const_data_ptr()) & ~kDeviceBit;
  return at::from_blob(pointer_to(address), tensor.sizes(), tensor.strides(), options);
}

at::Tensor on_device(const at::Tensor& host) {
  auto tensor = allocate_strided(host.sizes(), host.strides(), host.scalar_type(), {}, {}, {});
  if (!settings().dry) on_host(tensor).copy_(host);
  return tensor;
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): libtorch's way to register.
TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  library.impl("empty.memory_format", allocate_dense);
  library.impl("empty_strided", allocate_strided);
  library.impl("resize_", resize_result);
  library.impl("copy_", copy_values);
}

}  // namespace stand_in
