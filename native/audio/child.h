#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace speechtok::audio {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  /// Takes the result of a call that opens one, and throws if that failed.
  explicit Descriptor(int number);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  /// Closes it, and takes `number` instead.
  void reset(int number = -1);

  int number() const { return number_; }

 private:
  int number_ = -1;
};

/// A child process whose output is read as it comes. The destructor kills it if it is still running.
class Child {
 public:
  /// Looks for `arguments[0]` on PATH; no shell is involved. Throws std::system_error if it can't be started.
  Child(std::vector<std::string> arguments, int input);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Fills `out` unless the output ends first, and returns the number of bytes. Throws if the program stalls.
  size_t read(std::span<char> out);

  /// Waits for the program's end. If it failed or wrote to stderr, returns what it said first.
  std::optional<std::string> complaint();

 private:
  int reap();

  Descriptor output_;
  Descriptor errors_;
  pid_t pid_ = 0;
};

}  // namespace speechtok::audio
