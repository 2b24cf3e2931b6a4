#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "audio/audio.h"

namespace speechtok::audio {

/// Decodes one recording on a thread of its own, and stays only a block ahead of the caller.
class BlockReader {
 public:
  BlockReader(std::function<Waveform(const Wanted&)> read, Wanted wanted);
  BlockReader(const BlockReader&) = delete;
  BlockReader& operator=(const BlockReader&) = delete;
  ~BlockReader() { stop(); }

  /// Waits for the next block. There is none after the last, or once stopped. It throws what the decoder threw.
  std::optional<Waveform> next();
  /// Ends the thread. Any thread may call it, but only one at a time.
  void stop();

 private:
  void offer(Waveform block);

  std::mutex mutex_;  // Guards everything down to the thread.
  std::condition_variable changed_;
  std::optional<Waveform> block_;
  std::exception_ptr failure_;
  bool ended_ = false;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace speechtok::audio
