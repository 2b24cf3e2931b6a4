#pragma once

#include <cstdint>

#include "audio/source.h"

// Taggers put ID3 tags on files of any format: version 2 in front, version 1 at the end.

namespace speechtok::audio {

constexpr uint64_t kId3v1Bytes = 128;

/// The offset after the ID3v2 tags at `offset`, if any. It is past the end if a tag is cut short.
inline uint64_t skip_id3v2(Source& source, uint64_t offset) {
  constexpr size_t kHeaderBytes = 10;
  constexpr char kHasFooter = 0x10;
  while (true) {
    const auto header = source.peek(offset, kHeaderBytes);
    if (header.size() < kHeaderBytes || !header.starts_with("ID3") || header[3] < 2 || header[3] > 4) return offset;
    uint64_t size = 0;
    for (const char seven_bits : header.substr(6)) size = size << 7 | (seven_bits & 0x7F);
    offset += kHeaderBytes + size + ((header[5] & kHasFooter) != 0 ? kHeaderBytes : 0);
  }
}

/// Where the source ends without its ID3v1 tag.
inline uint64_t end_before_id3v1(Source& source) {
  const bool tagged = source.size() >= kId3v1Bytes && source.has(source.size() - kId3v1Bytes, "TAG");
  return source.size() - (tagged ? kId3v1Bytes : 0);
}

}  // namespace speechtok::audio
