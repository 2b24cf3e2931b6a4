#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace speechtok::espeak {

/// libespeak-ng, opened at run time: it is under the GPL, and a machine without it can still build everything.
class Library {
 public:
  /// Opens the first of `candidates`, which are paths or sonames, that loads. Throws a `Failure`.
  explicit Library(const std::vector<std::string>& candidates);

  /// Throws a `Failure` that lists the languages, if none has this name.
  void choose_language(const std::string& language) const;

  /// Gives each clause in IPA, with `_` between phones. It may crash, or spoil the library for all later calls.
  void transcribe(const std::string& text, const std::function<void(std::string_view)>& on_clause) const;

  std::string version() const;
  std::string path() const;

 private:
  template <typename Signature>
  Signature* function(const char* name) const;

  void* handle_ = nullptr;  // Never closed: the library keeps a thread.
};

}  // namespace speechtok::espeak
