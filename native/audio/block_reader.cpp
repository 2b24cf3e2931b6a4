#include "audio/block_reader.h"

#include <utility>

#include "core/interrupt.h"

namespace speechtok::audio {

BlockReader::BlockReader(std::function<Waveform(const Wanted&)> read, Wanted wanted) {
  wanted.take_block = [this](Waveform block) { offer(std::move(block)); };
  thread_ = std::thread([this, read = std::move(read), wanted = std::move(wanted)] {
    const InterruptScope scope([this] {
      const std::scoped_lock lock(mutex_);
      return stopped_;
    });
    std::exception_ptr failure;
    try {
      offer(read(wanted));
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    failure_ = failure;
    ended_ = true;
    changed_.notify_all();
  });
}

std::optional<Waveform> BlockReader::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return block_ || ended_ || stopped_; });
  if (stopped_) return std::nullopt;
  if (!block_ && failure_) std::rethrow_exception(failure_);
  changed_.notify_all();
  return std::exchange(block_, std::nullopt);
}

void BlockReader::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
  }
  if (thread_.joinable()) thread_.join();
}

void BlockReader::offer(Waveform block) {
  if (block.samples.size() == 0) return;
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !block_ || stopped_; });
    block_ = std::move(block);
    changed_.notify_all();
  }
  check_interrupt();
}

}  // namespace speechtok::audio
