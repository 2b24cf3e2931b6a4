#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "audio/source.h"

namespace speechtok::audio {

/// Where a header keeps a number.
struct Field {
  uint64_t offset = 0;
  size_t width = 4;
  std::endian order = std::endian::little;

  uint64_t read(Source& source) const { return source.number(offset, width, order); }
};

/// A virtual file, made of ranges of a source and of new bytes, end to end. It is never built in memory.
class Splice {
 public:
  /// Adds the source's bytes from `begin` up to `end`.
  void append_range(uint64_t begin, uint64_t end);
  void append_bytes(std::string bytes);
  void append_zeros(uint64_t count);

  /// Shows `value` wherever the source's `field` would appear.
  void correct(const Field& field, uint64_t value);

  uint64_t size() const { return pieces_.empty() ? 0 : pieces_.back().end; }

  /// Fills `out` from `position` on, and returns how many bytes there were.
  size_t read(Source& source, uint64_t position, std::span<char> out) const;

 private:
  enum class Kind : uint8_t { kRange, kBytes, kZeros };
  struct Piece {
    Kind kind;
    uint64_t begin;  // In the splice, as is `end`.
    uint64_t end;
    uint64_t source_offset;
    std::string bytes;
  };
  struct Correction {
    uint64_t source_offset;
    char byte;
  };

  void copy_corrected(Source& source, uint64_t offset, std::span<char> out) const;

  std::vector<Piece> pieces_;
  std::vector<Correction> corrections_;
};

}  // namespace speechtok::audio
