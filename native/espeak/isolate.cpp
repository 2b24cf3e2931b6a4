#include "espeak/isolate.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "core/failure.h"

namespace speechtok::espeak {
namespace {

/// Silence is counted in ticks, not read off a clock, so that a job that was suspended is not taken to have hung.
constexpr int kTickMs = 100;

[[noreturn]] void run_copy(const std::function<void(const Emit&)>& work, int output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    work([output](std::string_view bytes) {
      if (!write_all(output, bytes)) _exit(1);
    });
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

/// Reads to the end. False if the writer fell silent first.
bool read_all(int descriptor, int patience_ms, std::string& bytes) {
  std::array<char, 4096> block{};
  pollfd wanted{.fd = descriptor, .events = POLLIN, .revents = 0};
  for (int silent_ms = 0; silent_ms < patience_ms; silent_ms += kTickMs) {
    while (poll(&wanted, 1, kTickMs) > 0) {
      const ssize_t count = read(descriptor, block.data(), block.size());
      if (count <= 0) return count == 0;
      bytes.append(block.data(), count);
      silent_ms = 0;
    }
  }
  return false;
}

}  // namespace

std::string isolate(const std::function<void(const Emit&)>& work, int patience_ms) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw Failure("PHONEMES_FAILED", "it could not be started: ", std::strerror(errno));
  const pid_t copy = fork();
  if (copy == 0) run_copy(work, ends[1]);
  const int fork_error = errno;
  close(ends[1]);
  std::string bytes;
  const bool ended = copy > 0 && read_all(ends[0], patience_ms, bytes);
  close(ends[0]);
  if (copy < 0) throw Failure("PHONEMES_FAILED", "it could not be started: ", std::strerror(fork_error));

  if (!ended) kill(copy, SIGKILL);
  int status = 0;
  waitpid(copy, &status, 0);
  if (!ended) throw Failure("PHONEMES_FAILED", "it hung for ", patience_ms / 1000.0, " s");
  if (WIFSIGNALED(status)) throw Failure("PHONEMES_FAILED", "it crashed: ", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) throw Failure("PHONEMES_FAILED", "it did not come to the text's end");
  return bytes;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace speechtok::espeak
