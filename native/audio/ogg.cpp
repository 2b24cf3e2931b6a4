#include <optional>
#include <set>
#include <string_view>

#include "audio/containers.h"
#include "audio/crc.h"
#include "audio/failures.h"
#include "core/interrupt.h"

namespace speechtok::audio {
namespace {

using namespace std::string_view_literals;

constexpr auto kPageSignature = "OggS\0"sv;
constexpr size_t kPageHeaderBytes = 27;
constexpr size_t kChecksumOffset = 22;

struct Page {
  uint64_t body = 0;
  uint64_t end = 0;
  uint64_t serial = 0;  // Which stream it belongs to.
  uint64_t sequence = 0;
  bool first = false;
  bool last = false;
};

Failure cut_short() {
  return damaged("the Ogg stream lacks its last page");
}

Page read_page(Source& source, uint64_t offset) {
  if (source.size() - offset < kPageHeaderBytes) throw cut_short();
  if (!source.has(offset, kPageSignature)) throw damaged("there is no Ogg page at byte ", offset);
  const auto number = [&](size_t at, size_t width) { return source.number(offset + at, width, std::endian::little); };
  const uint64_t flags = number(5, 1);
  const uint64_t segments = number(26, 1);
  const uint64_t body = offset + kPageHeaderBytes + segments;
  uint64_t end = body;
  for (const char size : source.peek(offset + kPageHeaderBytes, segments)) end += static_cast<uint8_t>(size);
  if (end > source.size()) throw cut_short();

  const auto bytes = source.peek(offset, end - offset);
  Crc<uint32_t, 0x04C11DB7> crc;
  crc.add(bytes.substr(0, kChecksumOffset));
  crc.add("\0\0\0\0"sv);
  crc.add(bytes.substr(kChecksumOffset + 4));
  if (crc.value() != number(kChecksumOffset, 4)) throw damaged("the Ogg page at byte ", offset, " fails its checksum");
  return {body, end, number(14, 4), number(18, 4), (flags & 2) != 0, (flags & 4) != 0};
}

bool starts_audio(Source& source, const Page& page) {
  return page.first && (source.has(page.body, "OpusHead") || source.has(page.body, "\x01vorbis"));
}

}  // namespace

// Streams may follow one another, as in joined files, and run beside others, such as an index or a second language.
// We take the first audio stream of each group.
std::vector<Stream> ogg_streams(Source& source, uint64_t start) {
  std::vector<Stream> streams;
  std::optional<Page> previous;  // Of the stream being read; empty between streams.
  std::set<uint64_t> passed_over;
  for (uint64_t offset = start; offset < source.size();) {
    check_interrupt();
    const Page page = read_page(source, offset);
    const bool ours = previous ? page.serial == previous->serial : starts_audio(source, page);
    if (ours) {
      if (!previous) {
        streams.emplace_back();
      } else if (page.sequence != previous->sequence + 1) {
        throw page.first ? cut_short() : damaged("Ogg pages are missing before byte ", offset);
      }
      streams.back().bytes.append_range(offset, page.end);
      previous = page.last ? std::nullopt : std::optional(page);
    } else if (page.first) {
      passed_over.insert(page.serial);
    } else if (!passed_over.contains(page.serial)) {
      throw damaged("the Ogg page at byte ", offset, " lies outside its stream");
    }
    // Only between streams may there be other bytes, such as a tag.
    offset = previous || streams.empty() ? page.end : source.find(page.end, kPageSignature);
  }
  if (previous) throw cut_short();
  if (streams.empty()) throw needs_conversion("This Ogg file holds neither Vorbis nor Opus audio");
  return streams;
}

}  // namespace speechtok::audio
