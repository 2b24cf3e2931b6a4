#include <algorithm>
#include <string_view>

#include "audio/containers.h"
#include "audio/crc.h"
#include "audio/failures.h"
#include "audio/tags.h"
#include "core/interrupt.h"

namespace speechtok::audio {
namespace {

using namespace std::string_view_literals;

constexpr auto kStreamInfoSize = "\0\0\x22"sv;

uint64_t skip_metadata(Source& source, uint64_t offset) {
  for (bool last = false; !last;) {
    check_interrupt();
    const uint64_t header = source.number(offset, 4, std::endian::big);
    last = (header >> 31) != 0;
    offset += 4 + (header & 0xFFFFFF);
  }
  if (offset > source.size()) throw damaged("it ends inside a header");
  return offset;
}

/// Each frame ends with its own checksum, which brings a running checksum back to zero.
bool holds_whole_frames(Source& source, uint64_t begin, uint64_t end) {
  Crc<uint16_t, 0x8005> crc;
  for (uint64_t offset = begin; offset < end; offset += Source::kWindowBytes) {
    check_interrupt();
    crc.add(source.peek(offset, std::min<uint64_t>(Source::kWindowBytes, end - offset)));
  }
  return crc.value() == 0;
}

/// Where another FLAC file starts, if one was joined on; otherwise the end.
uint64_t find_next_file(Source& source, uint64_t offset) {
  while ((offset = source.find(offset, "fLaC")) < source.size() && !source.has(offset + 5, kStreamInfoSize)) ++offset;
  return offset;
}

/// The low 36 bits of this part of STREAMINFO count the samples; 0 means unknown.
Field length_field_of(uint64_t start) {
  return {start + 21, 5, std::endian::big};
}
constexpr uint64_t kLengthMask = (uint64_t{1} << 36) - 1;

Stream flac_stream(Source& source, uint64_t start, uint64_t first_frame, uint64_t end) {
  const Field length_field = length_field_of(start);
  const uint64_t packed = length_field.read(source);
  const uint64_t frames = packed & kLengthMask;

  Stream stream;
  if (frames == 0) {
    end = std::clamp(end_before_id3v1(source), first_frame, end);
    // If no length is stated, only this check finds a cut: some versions of libFLAC silently drop half a frame.
    if (!holds_whole_frames(source, first_frame, end)) throw damaged("a FLAC frame is cut short or corrupt");
  } else {
    // The length is hidden from libsndfile, which would stop there even if the audio goes on.
    stream.bytes.correct(length_field, packed - frames);
    stream.frames = frames;
    stream.refuse_excess = true;
  }
  stream.bytes.append_range(start, end);
  return stream;
}

}  // namespace

Length stated_flac_length(Source& source) {
  const uint64_t start = skip_id3v2(source, 0);
  if (!source.has(start, "fLaC") || !source.has(start + 5, kStreamInfoSize)) return {};
  skip_metadata(source, start + 4);
  const uint64_t frames = length_field_of(start).read(source) & kLengthMask;
  const uint64_t sample_rate = source.number(start + 18, 3, std::endian::big) >> 4;
  return Length::of(frames, static_cast<int>(sample_rate));
}

std::vector<Stream> flac_streams(Source& source, uint64_t start) {
  std::vector<Stream> streams;
  while (start < source.size()) {
    const uint64_t first_frame = skip_metadata(source, start + 4);
    const uint64_t end = find_next_file(source, first_frame);
    streams.push_back(flac_stream(source, start, first_frame, end));
    start = end;
  }
  return streams;
}

}  // namespace speechtok::audio
