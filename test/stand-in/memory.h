#pragma once

#include <ATen/core/Tensor.h>

// Device memory is host memory whose addresses carry a bit that no valid one has. Code that reads a device's tensor
// from the host therefore crashes, as it would with a card.
namespace stand_in {

c10::Allocator& allocator();

/// A CPU tensor over the same memory. Any other tensor is returned as it is.
at::Tensor on_host(const at::Tensor& tensor);

/// A copy on the current device, with the same strides.
at::Tensor on_device(const at::Tensor& host);

}  // namespace stand_in
