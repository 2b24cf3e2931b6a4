#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace speechtok::audio {

/// The bytes of an audio file, wherever they lie.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  virtual uint64_t size() const = 0;

  /// `count` bytes from `offset`, or as many as there are. They are valid until the next call on this source.
  virtual std::string_view peek(uint64_t offset, size_t count) = 0;

  /// The descriptor of an open file that holds these bytes and no others, or -1.
  virtual int whole_file() const { return -1; }

  bool has(uint64_t offset, std::string_view text) { return peek(offset, text.size()) == text; }

  /// The unsigned number in `width` bytes. Throws AUDIO_DAMAGED if the source ends first.
  uint64_t number(uint64_t offset, size_t width, std::endian order);

  /// Where `text` next starts, or size() if it never does.
  uint64_t find(uint64_t from, std::string_view text);

  /// A good `count` for going through a long range.
  static constexpr size_t kWindowBytes = size_t{1} << 17;
};

class MemorySource final : public Source {
 public:
  explicit MemorySource(std::span<const uint8_t> bytes)
      : bytes_(reinterpret_cast<const char*>(bytes.data()), bytes.size()) {}

  uint64_t size() const override { return bytes_.size(); }
  std::string_view peek(uint64_t offset, size_t count) override {
    return bytes_.substr(std::min(offset, size()), count);
  }

 private:
  std::string_view bytes_;
};

/// Reads through a window. A mapping would be simpler, but kills the process if the file shrinks or its server fails.
class FileSource final : public Source {
 public:
  explicit FileSource(const std::string& path);
  /// Shows only `length` bytes from `offset`, and reads no others. Throws AUDIO_DAMAGED if the file ends first.
  FileSource(const std::string& path, uint64_t offset, uint64_t length);
  ~FileSource() override;

  uint64_t size() const override { return size_; }
  std::string_view peek(uint64_t offset, size_t count) override;
  int whole_file() const override { return is_range_ ? -1 : descriptor_; }

 private:
  void move_window(uint64_t offset, size_t count);

  int descriptor_ = -1;
  bool is_range_ = false;
  uint64_t start_ = 0;
  uint64_t size_ = 0;
  uint64_t window_offset_ = 0;
  std::string window_;
};

}  // namespace speechtok::audio
