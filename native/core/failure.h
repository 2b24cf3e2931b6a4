#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace speechtok {

/// An error that the user can act on. `code` is one of those in lib/core/errors.ts.
class Failure : public std::runtime_error {
 public:
  /// The message is the parts streamed one after another.
  template <typename... Parts>
  explicit Failure(const char* code, const Parts&... parts) : std::runtime_error(join(parts...)), code_(code) {}

  const char* code() const { return code_; }

 private:
  template <typename... Parts>
  static std::string join(const Parts&... parts) {
    std::ostringstream text;
    (text << ... << parts);
    return std::move(text).str();
  }

  const char* code_;
};

/// Only libtorch's own allocator has a type for this. cuBLAS, the driver and TorchScript tell it by their words alone.
inline bool tells_of_no_memory(std::string_view message) {
  return message.find("out of memory") != std::string_view::npos ||
         message.find("_ALLOC_FAILED") != std::string_view::npos;
}

}  // namespace speechtok
