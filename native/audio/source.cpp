#include "audio/source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "audio/failures.h"
#include "core/interrupt.h"

namespace speechtok::audio {
namespace {

Failure not_found() {
  return Failure("AUDIO_NOT_FOUND",
                 "There is no such file. Check the path. If a manifest's audio has moved, give --audio-root.");
}

Failure system_failure(int error) {
  if (error == ENOENT || error == ENOTDIR) return not_found();
  return Failure("AUDIO_UNREADABLE", "The file can't be read (", std::generic_category().message(error),
                 "). Check its path, its permissions and the disk it is on.");
}

}  // namespace

uint64_t Source::number(uint64_t offset, size_t width, std::endian order) {
  const auto bytes = peek(offset, width);
  if (bytes.size() < width) throw damaged("it ends inside a header");
  uint64_t value = 0;
  for (size_t i = 0; i < width; ++i) {
    value = value << 8 | static_cast<uint8_t>(bytes[order == std::endian::big ? i : width - 1 - i]);
  }
  return value;
}

uint64_t Source::find(uint64_t from, std::string_view text) {
  constexpr size_t kStep = 4096;
  for (uint64_t offset = from; offset < size(); offset += kStep) {
    check_interrupt();
    const size_t found = peek(offset, kStep + text.size()).find(text);
    if (found != std::string_view::npos) return offset + found;
  }
  return size();
}

FileSource::FileSource(const std::string& path) {
  if (path.find('\0') != std::string::npos) throw not_found();
  // Check the kind of file first: opening a pipe waits for its writer, and opening a device may act on it.
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0) throw system_failure(errno);
  if (S_ISDIR(status.st_mode)) {
    throw Failure("AUDIO_UNREADABLE", "This is a folder, not an audio file. Name a file in it.");
  }
  if (!S_ISREG(status.st_mode)) {
    throw Failure("AUDIO_UNREADABLE", "This is a pipe, socket or device, not a file. Save the audio to a file first.");
  }
  size_ = static_cast<uint64_t>(status.st_size);
  descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) throw system_failure(errno);
}

FileSource::FileSource(const std::string& path, uint64_t offset, uint64_t length) : FileSource(path) {
  if (offset > size_ || length > size_ - offset) {
    throw Failure("AUDIO_DAMAGED", "The range ends outside the file, which has ", size_,
                  " bytes. Copy the archive again if it is cut short, or else make its manifest again.");
  }
  is_range_ = true;
  start_ = offset;
  size_ = length;
}

FileSource::~FileSource() {
  ::close(descriptor_);
}

std::string_view FileSource::peek(uint64_t offset, size_t count) {
  if (offset >= size_) return {};
  count = std::min<uint64_t>(count, size_ - offset);
  if (offset < window_offset_ || offset + count > window_offset_ + window_.size()) {
    move_window(offset, std::min<uint64_t>(std::max(count, kWindowBytes), size_ - offset));
  }
  return std::string_view(window_).substr(offset - window_offset_, count);
}

void FileSource::move_window(uint64_t offset, size_t count) {
  window_offset_ = offset;
  window_.resize(count);
  for (size_t filled = 0; filled < count;) {
    const ssize_t got =
        ::pread(descriptor_, &window_[filled], count - filled, static_cast<off_t>(start_ + offset + filled));
    if (got > 0) {
      filled += static_cast<size_t>(got);
    } else if (got == 0 || errno != EINTR) {
      window_.clear();
      throw got == 0 ? damaged("the file shrank while it was being read") : system_failure(errno);
    }
  }
}

}  // namespace speechtok::audio
