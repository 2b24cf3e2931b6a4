#include "espeak/library.h"

#include <dlfcn.h>
#include <link.h>
#include <strings.h>

#include <set>

#include "core/failure.h"

namespace speechtok::espeak {
namespace {

constexpr int kUtf8 = 1;
constexpr int kIpaWithUnderscores = ('_' << 8) | 0x02;
/// A call takes at least one character, but for a few that only finish the clause before.
constexpr size_t kSpareCalls = 16;

/// The first members of the library's record of a voice.
struct Voice {
  const char* name;
  const char* languages;  // Each is one byte of priority, then its name.
  const char* identifier;
};

}  // namespace

template <typename Signature>
Signature* Library::function(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) throw Failure("SETUP_FAILED", path(), " is not espeak-ng: it has no ", name);
  return reinterpret_cast<Signature*>(address);
}

Library::Library(const std::vector<std::string>& candidates) {
  std::string complaint;
  for (const auto& candidate : candidates) {
    // Bind all symbols now, or each forked copy would look them up again.
    handle_ = dlopen(candidate.c_str(), RTLD_NOW);
    if (handle_ != nullptr) break;
    if (complaint.empty()) complaint = dlerror();
  }
  if (handle_ == nullptr) throw Failure("SETUP_REQUIRED", complaint);

  // The two steps of espeak_Initialize that text needs. Its third calls the sound server, even if nothing is played.
  function<void(const char*)>("espeak_ng_InitializePath")(nullptr);
  if (function<int(void*)>("espeak_ng_Initialize")(nullptr) != 0) {
    throw Failure("SETUP_FAILED", path(), " can't read its folder espeak-ng-data");
  }
}

void Library::choose_language(const std::string& language) const {
  std::set<std::string> known;
  for (auto* voice = function<const Voice**(void*)>("espeak_ListVoices")(nullptr); *voice != nullptr; ++voice) {
    const char* first_language = (*voice)->languages + 1;
    known.insert(first_language);
    if (strcasecmp(first_language, language.c_str()) != 0) continue;
    if (function<int(const char*)>("espeak_SetVoiceByName")((*voice)->identifier) == 0) return;
    throw Failure("SETUP_FAILED", path(), " can't load its voice ", (*voice)->identifier);
  }
  std::string list;
  for (const auto& name : known) list += (list.empty() ? "" : ", ") + name;
  throw Failure("INVALID_ARGUMENT", list);
}

void Library::transcribe(const std::string& text, const std::function<void(std::string_view)>& on_clause) const {
  auto* next_clause = function<const char*(const void**, int, int)>("espeak_TextToPhonemes");
  const void* rest = text.c_str();
  for (size_t calls = 0; rest != nullptr; ++calls) {
    if (calls > text.size() + kSpareCalls) throw Failure("PHONEMES_FAILED", "it never came to the text's end");
    const char* clause = next_clause(&rest, kUtf8, kIpaWithUnderscores);
    on_clause(clause == nullptr ? "" : clause);
  }
}

std::string Library::version() const {
  return function<const char*(const char**)>("espeak_Info")(nullptr);
}

std::string Library::path() const {
  const link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "libespeak-ng";
}

}  // namespace speechtok::espeak
