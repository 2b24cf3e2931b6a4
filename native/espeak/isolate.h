#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace speechtok::espeak {

using Emit = std::function<void(std::string_view)>;

/// Runs `work` in a forked copy of this process, so that nothing it does to memory lasts. Returns what it emitted.
/// Throws a `Failure` if the copy crashes, throws, or emits nothing for `patience_ms`.
std::string isolate(const std::function<void(const Emit&)>& work, int patience_ms);

/// False if the reader has gone.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace speechtok::espeak
