#pragma once

#include <ATen/core/Tensor.h>

namespace stand_in {

/// The device that this thread has selected.
c10::Device current_device();

/// Fills `host` with NaN now, and with `values` once the host has waited. A reader who does not wait sees no result.
void deliver_later(const at::Tensor& host, const at::Tensor& values);

void wait_for_device();

}  // namespace stand_in
