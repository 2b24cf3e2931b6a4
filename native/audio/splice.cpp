#include "audio/splice.h"

#include <algorithm>
#include <utility>

namespace speechtok::audio {

void Splice::append_range(uint64_t begin, uint64_t end) {
  if (!pieces_.empty()) {
    Piece& last = pieces_.back();
    if (last.kind == Kind::kRange && last.source_offset + (last.end - last.begin) == begin) {
      last.end += end - begin;
      return;
    }
  }
  pieces_.push_back({Kind::kRange, size(), size() + (end - begin), begin, {}});
}

void Splice::append_bytes(std::string bytes) {
  const uint64_t end = size() + bytes.size();
  pieces_.push_back({Kind::kBytes, size(), end, 0, std::move(bytes)});
}

void Splice::append_zeros(uint64_t count) {
  pieces_.push_back({Kind::kZeros, size(), size() + count, 0, {}});
}

void Splice::correct(const Field& field, uint64_t value) {
  for (size_t i = 0; i < field.width; ++i) {
    const size_t place = field.order == std::endian::little ? i : field.width - 1 - i;
    corrections_.push_back({field.offset + place, static_cast<char>(value >> (8 * i))});
  }
}

size_t Splice::read(Source& source, uint64_t position, std::span<char> out) const {
  size_t filled = 0;
  auto piece = std::partition_point(pieces_.begin(), pieces_.end(), [&](const Piece& p) { return p.end <= position; });
  for (; piece != pieces_.end() && filled < out.size(); ++piece) {
    const uint64_t skipped = position + filled - piece->begin;
    const auto part = out.subspan(filled, std::min<uint64_t>(out.size() - filled, piece->end - piece->begin - skipped));
    switch (piece->kind) {
      case Kind::kRange:
        copy_corrected(source, piece->source_offset + skipped, part);
        break;
      case Kind::kBytes:
        piece->bytes.copy(part.data(), part.size(), skipped);
        break;
      case Kind::kZeros:
        std::ranges::fill(part, '\0');
        break;
    }
    filled += part.size();
  }
  return filled;
}

void Splice::copy_corrected(Source& source, uint64_t offset, std::span<char> out) const {
  source.peek(offset, out.size()).copy(out.data(), out.size());
  for (const auto& [place, byte] : corrections_) {
    if (place >= offset && place - offset < out.size()) out[place - offset] = byte;
  }
}

}  // namespace speechtok::audio
