#pragma once

#include <ATen/core/Tensor.h>

#include <string>

// The log in STAND_IN_LOG. A line is "launch OP BYTES DEVICE" for a kernel or a transfer, "wait" where the host waits
// for a device, or "schema SCHEMA" for the first use of an op.
namespace stand_in {

void note_launch(const std::string& op, int64_t bytes);
void note_wait();
void note_schema(const c10::FunctionSchema& schema);

/// What a kernel moves to read or write a tensor once. A broadcast axis counts once, and rows that overlap in full.
int64_t bytes_of(const at::Tensor& tensor);

}  // namespace stand_in
