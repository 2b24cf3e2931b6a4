#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>

#include "core/buffer.h"

namespace speechtok {

struct Error {
  std::string code;
  std::string message;

  /// Describes the exception that is being handled. Call it only inside a catch block.
  static Error current();
};

template <typename Value>
using Outcome = std::variant<Value, Error>;

struct Result {
  /// Tokens [codebooks, frames], features [frames, width], or samples [count, 1].
  std::variant<Buffer<int32_t>, Buffer<float>> values;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t samples = 0;      // The audio's length at the model's rate; 0 where features were given.
  Buffer<float> vectors{};  // [frames, width], where they were asked for beside tokens.
};

enum class Task : uint8_t { kTokenize, kExtractFeatures, kQuantize, kDecode };

/// Whose work goes first: a live stream's, then a short call's, then all the rest.
enum class Urgency : uint8_t { kLive, kShort, kBulk };

struct Stream;

struct Request {
  Task task = Task::kTokenize;
  bool with_vectors = false;
  Urgency urgency = Urgency::kBulk;
  /// Set if the input is the next piece of a recording. A stream has one request at a time.
  std::shared_ptr<Stream> stream;
  bool is_last = true;
  /// Runs on a reader thread. Gives mono samples at `sample_rate`; for kQuantize, features [frames, width]; for
  /// kDecode, codes [frames, codebooks], which float32 holds exactly.
  std::function<Buffer<float>(int sample_rate)> read;
  /// Called once, on one of the engine's threads, unless the engine is shut down first.
  std::function<void(Outcome<Result>)> reply;
  /// Optional. Told of the samples of each chunk as it is done, on one of the engine's threads.
  std::function<void(int64_t samples)> advanced;
  /// May be set from any thread. The reply is then soon ABORTED.
  std::shared_ptr<std::atomic<bool>> cancelled = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace speechtok
