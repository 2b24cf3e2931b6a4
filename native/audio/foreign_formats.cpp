// ffmpeg takes the end of a file for the end of the recording, so the lengths that containers state are checked here.
// See Note [Containers are checked first].

#include <algorithm>
#include <array>

#include "audio/failures.h"
#include "audio/ffmpeg.h"
#include "core/interrupt.h"

namespace speechtok::audio {
namespace {

using namespace std::string_view_literals;

constexpr auto kBig = std::endian::big;
constexpr auto kLittle = std::endian::little;
constexpr uint64_t kTransportPacketBytes = 188;

/// Returns the end of a part of `size` bytes at `offset`.
uint64_t require(Source& source, uint64_t offset, uint64_t size) {
  check_interrupt();
  if (offset <= source.size() && size <= source.size() - offset) return offset + size;
  throw damaged("it ends inside the part that starts at byte ", offset);
}

void check_mp4(Source& source, uint64_t offset) {
  const auto is_name = [](char letter) { return letter >= ' ' && letter <= '~'; };
  // Some phones append data that is no box.
  while (offset + 8 <= source.size() && std::ranges::all_of(source.peek(offset + 4, 4), is_name)) {
    uint64_t size = source.number(offset, 4, kBig);
    if (size == 1) size = source.number(offset + 8, 8, kBig);
    if (size < 8) return;  // It runs to the end of the file.
    offset = require(source, offset, size);
  }
}

void check_matroska(Source& source, uint64_t offset) {
  // The header, then the segment that holds everything else. Each has an id of 4 bytes and a size of 1 to 8.
  for (int element = 0; element < 2; ++element) {
    const auto width =
        static_cast<size_t>(std::countl_zero(static_cast<uint8_t>(source.number(offset + 4, 1, kBig)))) + 1;
    if (width > 8) return;
    const uint64_t unknown = (uint64_t{1} << (7 * width)) - 1;
    const uint64_t size = source.number(offset + 4, width, kBig) & unknown;
    if (size == unknown) return;
    offset = require(source, offset, 4 + width + size);
  }
}

void check_avi(Source& source, uint64_t offset) {
  while (source.has(offset, "RIFF")) {
    const uint64_t size = source.number(offset + 4, 4, kLittle);
    if (size == UINT32_MAX) return;  // Written to a pipe.
    offset = require(source, offset, 8 + size) + size % 2;
  }
}

void check_flv(Source& source, uint64_t start) {
  // Each tag has a header of 11 bytes, and its size again after it.
  uint64_t offset = require(source, start, source.number(start + 5, 4, kBig) + 4);
  while (offset < source.size()) offset = require(source, offset, 11 + source.number(offset + 1, 3, kBig) + 4);
}

void check_asf(Source& source, uint64_t offset) {
  // The header object, then the data object. Each starts with a GUID and its size.
  for (int object = 0; object < 2; ++object) offset = require(source, offset, source.number(offset + 16, 8, kLittle));
}

void check_adts(Source& source, uint64_t offset) {
  while (source.has(offset, "\xFF")) {
    const uint64_t size = source.number(offset + 3, 3, kBig) >> 5 & 0x1FFF;
    if (size == 0) return;
    offset = require(source, offset, size);
  }
}

void check_wavpack(Source& source, uint64_t offset) {
  const uint64_t total = source.number(offset + 12, 4, kLittle);
  uint64_t reached = 0;
  while (source.has(offset, "wvpk")) {
    reached = std::max(reached, source.number(offset + 16, 4, kLittle) + source.number(offset + 20, 4, kLittle));
    offset = require(source, offset, 8 + source.number(offset + 4, 4, kLittle));
  }
  if (total != UINT32_MAX && reached < total) throw damaged("it ends after ", reached, " of its ", total, " samples");
}

void check_transport_stream(Source& source, uint64_t start) {
  const uint64_t rest = (source.size() - start) % kTransportPacketBytes;
  if (rest > 0) require(source, source.size() - rest, kTransportPacketBytes);
}

constexpr auto kFormats = std::to_array<ForeignFormat>({
    {4, "ftyp", "M4A or MP4", "mov", check_mp4},
    {4, "moov", "QuickTime", "mov", check_mp4},
    {4, "mdat", "QuickTime", "mov", check_mp4},
    {0, "\0\0\0\x08wide"sv, "QuickTime", "mov", check_mp4},
    {0, "\x1A\x45\xDF\xA3", "WebM or Matroska", "matroska", check_matroska},
    {8, "AVI ", "AVI", "avi", check_avi},
    {0, "FLV\x01", "Flash video", "flv", check_flv},
    {0, "\0\0\x01\xBA"sv, "MPEG video", "mpeg"},
    {0, "\x30\x26\xB2\x75", "Windows Media", "asf", check_asf},
    {0, "\xFF\xF1", "AAC", "aac", check_adts},
    {0, "\xFF\xF9", "AAC", "aac", check_adts},
    {0, "#!AMR", "AMR", "amr"},
    {0, "wvpk", "WavPack", "wv", check_wavpack},
});

constexpr ForeignFormat kTransportStream = {0, "G", "MPEG-TS", "mpegts", check_transport_stream};

/// Its signature is one byte, at the start of every packet.
bool is_transport_stream(Source& source, uint64_t start) {
  for (uint64_t packet = 0; packet < 5; ++packet) {
    if (!source.has(start + packet * kTransportPacketBytes, kTransportStream.signature)) return false;
  }
  return true;
}

}  // namespace

const ForeignFormat* find_foreign_format(Source& source, uint64_t start) {
  for (const ForeignFormat& format : kFormats) {
    if (source.has(start + format.offset, format.signature)) return &format;
  }
  return is_transport_stream(source, start) ? &kTransportStream : nullptr;
}

}  // namespace speechtok::audio
