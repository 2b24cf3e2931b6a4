#include "ledger.h"

#include <ATen/core/function_schema.h>

#include <fstream>
#include <mutex>
#include <set>

#include "runtime.h"
#include "settings.h"

namespace stand_in {
namespace {

void write_line(const std::string& line) {
  if (settings().log_file.empty()) return;
  static std::mutex mutex;
  // Each line is appended at once, so that a program can write marks between them.
  static std::ofstream log(settings().log_file, std::ios::app);
  const std::scoped_lock lock(mutex);
  log << line + '\n' << std::flush;
}

}  // namespace

void note_launch(const std::string& op, int64_t bytes) {
  write_line(c10::str("launch ", op, " ", bytes, " ", current_device()));
}

void note_wait() {
  write_line("wait");
}

void note_schema(const c10::FunctionSchema& schema) {
  static std::mutex mutex;
  static std::set<const c10::FunctionSchema*> seen;
  const std::scoped_lock lock(mutex);
  if (seen.insert(&schema).second) write_line(c10::str("schema ", schema));
}

int64_t bytes_of(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.numel() == 0) return 0;
  int64_t bytes = tensor.element_size();
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) bytes *= tensor.stride(axis) == 0 ? 1 : tensor.size(axis);
  return bytes;
}

}  // namespace stand_in
