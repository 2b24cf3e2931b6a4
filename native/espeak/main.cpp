// speechtok-espeak LANGUAGE PATIENCE_MS LIBRARY...
//
// Note [One fork per text]
// espeak-ng keeps its state in globals. Some texts crash it, and others (U+AA81) change how it reads every later one.
// So it is initialised once, and each text goes to a forked copy, which costs far less than a fresh start.
//
// On stdin, a text is its chunks, each ended by NUL, and then one more NUL. On stdout, a reply is ended by NUL. Its
// first line is OK or an error code. The lines after OK are the version and the library's path in the first reply,
// and one per chunk in the others.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <utility>

#include "core/failure.h"
#include "espeak/isolate.h"
#include "espeak/library.h"

namespace speechtok::espeak {
namespace {

/// Sent for a clause without phonemes, to show that the work goes on. It is no part of the reply.
constexpr char kHeartbeat = '\0';

bool reply(int output, const std::string& status, const std::string& body) {
  return write_all(output, status + '\n' + body + '\0');
}

bool read_text(std::vector<std::string>& chunks) {
  chunks.clear();
  for (std::string chunk; std::getline(std::cin, chunk, '\0');) {
    if (chunk.empty()) return true;
    chunks.push_back(std::move(chunk));
  }
  return false;
}

void emit_lines(const Library& library, const std::vector<std::string>& chunks, const Emit& emit) {
  for (const auto& chunk : chunks) {
    if (&chunk != &chunks.front()) emit("\n");
    bool first = true;
    library.transcribe(chunk, [&](std::string_view clause) {
      if (clause.empty()) return emit({&kHeartbeat, 1});
      std::string piece = (std::exchange(first, false) ? "" : " ") + std::string(clause);
      std::replace(piece.begin(), piece.end(), '\n', ' ');
      emit(piece);
    });
  }
}

void serve(const Library& library, int patience_ms, int output) {
  bool heard = reply(output, "OK", library.version() + '\n' + library.path());
  for (std::vector<std::string> chunks; heard && read_text(chunks);) {
    try {
      auto lines = isolate([&](const Emit& emit) { emit_lines(library, chunks, emit); }, patience_ms);
      std::erase(lines, kHeartbeat);
      heard = reply(output, "OK", lines);
    } catch (const Failure& failure) {
      heard = reply(output, failure.code(), failure.what());
    }
  }
}

}  // namespace
}  // namespace speechtok::espeak

int main(int argc, char** argv) {
  using namespace speechtok;
  if (argc < 4) return 2;
  std::ios::sync_with_stdio(false);
  // The library prints on stdout when it likes.
  const int output = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  // Ctrl-C is for the parent to act on. This program ends with its input.
  std::signal(SIGINT, SIG_IGN);

  try {
    const espeak::Library library({argv + 3, argv + argc});
    library.choose_language(argv[1]);
    espeak::serve(library, std::stoi(argv[2]), output);
    return 0;
  } catch (const Failure& failure) {
    espeak::reply(output, failure.code(), failure.what());
  } catch (const std::exception& error) {
    espeak::reply(output, "INTERNAL", error.what());
  }
  return 1;
}
