#include "audio/child.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "core/interrupt.h"

namespace speechtok::audio {
namespace {

constexpr int kPollsPerSecond = 10;
constexpr int kMostSilentSeconds = 300;

[[noreturn]] void fail(int error) {
  throw std::system_error(error, std::generic_category());
}

}  // namespace

Descriptor::Descriptor(int number) : number_(number) {
  if (number < 0) fail(errno);
}

void Descriptor::reset(int number) {
  if (number_ >= 0) ::close(number_);
  number_ = number;
}

// stderr is a file, since a second pipe could fill up while we wait on the first.
Child::Child(std::vector<std::string> arguments, int input) : errors_(::memfd_create("stderr", MFD_CLOEXEC)) {
  std::array<int, 2> ends = {};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail(errno);
  output_.reset(ends[0]);
  const Descriptor writing_end(ends[1]);
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& argument) { return argument.data(); });

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, writing_end.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, errors_.number(), STDERR_FILENO);
  // In a group of its own, so that Ctrl-C does not make a sound file look damaged. If we die, its next write fails.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = ::posix_spawnp(&pid_, words.front(), &files, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail(error);
}

Child::~Child() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  reap();
}

size_t Child::read(std::span<char> out) {
  size_t filled = 0;
  // Count polls instead of reading a clock, so that a suspended job is not taken to have stalled.
  for (int polls = 0; filled < out.size(); ++polls) {
    check_interrupt();
    if (polls > kMostSilentSeconds * kPollsPerSecond) fail(ETIMEDOUT);
    pollfd request = {output_.number(), POLLIN, 0};
    if (::poll(&request, 1, 1000 / kPollsPerSecond) <= 0) continue;
    const ssize_t got = ::read(output_.number(), &out[filled], out.size() - filled);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail(errno);
    filled += static_cast<size_t>(std::max<ssize_t>(got, 0));
    polls = 0;
  }
  return filled;
}

std::optional<std::string> Child::complaint() {
  output_.reset();
  const int status = reap();
  std::string said(256, '\0');
  said.resize(static_cast<size_t>(std::max<ssize_t>(::pread(errors_.number(), said.data(), said.size(), 0), 0)));
  if (!said.empty()) return said.substr(0, said.find('\n'));
  if (status == 0) return std::nullopt;
  return WIFSIGNALED(status) ? "it was killed by signal " + std::to_string(WTERMSIG(status))
                             : "it exited with status " + std::to_string(WEXITSTATUS(status));
}

int Child::reap() {
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return status;
}

}  // namespace speechtok::audio
