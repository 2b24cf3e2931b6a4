// WAV and its kin: a header that states how many bytes of samples follow. Either they are all there, or the writer
// could not seek back to its header and left a placeholder, or the file is cut short.

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>

#include "audio/containers.h"
#include "audio/failures.h"
#include "core/interrupt.h"

namespace speechtok::audio {
namespace {

constexpr auto kBig = std::endian::big;
constexpr auto kLittle = std::endian::little;

/// How a format lays out its chunks: an id, a size, a body, padding.
struct ChunkLayout {
  size_t id_bytes;
  size_t size_bytes;
  std::endian order;
  uint64_t alignment;
  bool size_counts_header = false;
};

struct Chunk {
  Field size_field;
  uint64_t body;
  uint64_t size;  // Of the body, as stated.
};

Chunk find_chunk(Source& source, uint64_t offset, const ChunkLayout& layout, std::string_view id) {
  const uint64_t header_bytes = layout.id_bytes + layout.size_bytes;
  while (true) {
    check_interrupt();
    const Field size_field = {offset + layout.id_bytes, layout.size_bytes, layout.order};
    const uint64_t stated = size_field.read(source);
    const uint64_t size = stated - (layout.size_counts_header ? std::min(stated, header_bytes) : 0);
    const uint64_t body = offset + header_bytes;
    if (source.has(offset, id)) return {size_field, body, size};
    if (size >= source.size() - body) throw damaged("it ends before its \"", id, "\" chunk");
    offset = body + size;
    // Some writers leave the padding out, and an id never starts with a zero.
    const uint64_t padding = (layout.alignment - size % layout.alignment) % layout.alignment;
    if (source.has(offset, std::string(padding, '\0')) || layout.id_bytes > 4) offset += padding;
  }
}

uint64_t bytes_from(Source& source, uint64_t offset) {
  if (offset > source.size()) throw damaged("it ends inside a header");
  return source.size() - offset;
}

void require_data(Source& source, uint64_t offset, uint64_t stated) {
  const uint64_t present = bytes_from(source, offset);
  if (present < stated)
    throw damaged("its header promises ", stated, " bytes of samples, but only ", present, " follow");
}

Stream stream_of(uint64_t begin, uint64_t end) {
  Stream stream;
  stream.bytes.append_range(begin, end);
  return stream;
}

/// 64-bit sizes are left as 0 or as the largest number, signed or not.
bool is_placeholder64(uint64_t size) {
  return size == 0 || size >= uint64_t{1} << 62;
}

/// Whether a chunk starts at `offset` and fits the file, which samples are most unlikely to mimic.
bool chunk_starts_at(Source& source, uint64_t offset, std::endian order) {
  if (offset + 8 > source.size()) return false;
  const bool named = std::ranges::all_of(source.peek(offset, 4), [](char c) { return c >= ' ' && c <= '~'; });
  return named && source.number(offset + 4, 4, order) <= source.size() - offset - 8;
}

uint64_t wav_data_bytes(Source& source, const Chunk& data, uint64_t block_bytes) {
  constexpr uint64_t kLeastPlaceholder = 0x7FFFF000;  // sox rounds it down to whole blocks.
  const uint64_t present = bytes_from(source, data.body);
  const bool placeholder = data.size == 0 || data.size + block_bytes > kLeastPlaceholder;
  const bool overflowed = present > UINT32_MAX;
  if (placeholder || overflowed) {
    const bool size_is_true = chunk_starts_at(source, data.body + data.size + data.size % 2, data.size_field.order);
    return size_is_true ? data.size : present;
  }
  require_data(source, data.body, data.size);
  return data.size;
}

Stream rf64_stream(Source& source, uint64_t start, const ChunkLayout& layout) {
  const Field size_field = {find_chunk(source, start + 12, layout, "ds64").body + 8, 8, kLittle};
  const uint64_t body = find_chunk(source, start + 12, layout, "data").body;
  const uint64_t stated = size_field.read(source);
  const uint64_t size = is_placeholder64(stated) ? bytes_from(source, body) : stated;
  require_data(source, body, size);
  if (size == 0) throw no_samples();
  Stream stream = stream_of(start, body + size);
  stream.bytes.correct(size_field, size);
  return stream;
}

/// Samples per channel according to a SPHERE header, or 0 if it does not say.
uint64_t sphere_count(std::string_view header) {
  constexpr std::string_view kLabel = "sample_count -i ";
  const size_t found = header.find(kLabel);
  uint64_t count = 0;
  if (found != std::string_view::npos) {
    std::from_chars(header.data() + found + kLabel.size(), header.data() + header.size(), count);
  }
  return count;
}

}  // namespace

std::vector<Stream> wav_streams(Source& source, uint64_t start) {
  const ChunkLayout layout = {4, 4, source.has(start, "RIFX") ? kBig : kLittle, 2};
  if (source.has(start, "RF64")) return {rf64_stream(source, start, layout)};
  const Chunk format = find_chunk(source, start + 12, layout, "fmt ");
  const Chunk data = find_chunk(source, start + 12, layout, "data");
  const uint64_t block_bytes = std::max<uint64_t>(1, source.number(format.body + 12, 2, layout.order));
  const uint64_t end = data.body + wav_data_bytes(source, data, block_bytes);

  constexpr uint64_t kMp3Encoding = 0x55;
  if (source.number(format.body, 2, layout.order) == kMp3Encoding) return mpeg_streams(source, data.body, end);

  // A piped file may hold more than its 32-bit size can say, so each gigabyte gets a copy of the header.
  const uint64_t part_bytes = (uint64_t{1} << 30) / block_bytes * block_bytes;
  std::vector<Stream> parts;
  for (uint64_t offset = data.body; offset < end; offset += part_bytes) {
    const uint64_t size = std::min(part_bytes, end - offset);
    Splice& part = parts.emplace_back(stream_of(start, data.body)).bytes;
    part.append_range(offset, offset + size);
    part.correct({start + 4, 4, layout.order}, part.size() - 8);
    part.correct(data.size_field, size);
  }
  return parts;
}

Stream wave64_stream(Source& source, uint64_t start) {
  const Chunk data = find_chunk(source, start + 40, {16, 8, kLittle, 8, /*size_counts_header=*/true}, "data");
  const uint64_t size = is_placeholder64(data.size) ? bytes_from(source, data.body) : data.size;
  require_data(source, data.body, size);
  Stream stream = stream_of(start, data.body + size);
  stream.bytes.correct({start + 16, 8, kLittle}, stream.bytes.size());
  stream.bytes.correct(data.size_field, size + 24);
  return stream;
}

Stream aiff_stream(Source& source, uint64_t start) {
  constexpr uint64_t kLeastPlaceholder = 0x7EFF0000;  // sox writes 0x7F000000, rounded down to whole blocks.
  const Chunk data = find_chunk(source, start + 12, {4, 4, kBig, 2}, "SSND");
  const uint64_t present = bytes_from(source, data.body);
  // The chunk that describes the samples may come after them.
  Stream stream = stream_of(start, source.size());
  const bool placeholder = data.size == 0 || data.size >= kLeastPlaceholder;
  if (placeholder && !chunk_starts_at(source, data.body + data.size + data.size % 2, kBig)) {
    if (present > UINT32_MAX)
      throw needs_conversion("This AIFF file holds more than the 4 GB that its header can count");
    stream.bytes.correct(data.size_field, present);
  } else {
    require_data(source, data.body, data.size);
  }
  return stream;
}

Stream caf_stream(Source& source, uint64_t start) {
  const Chunk data = find_chunk(source, start + 8, {4, 8, kBig, 1}, "data");
  const uint64_t size = is_placeholder64(data.size) ? bytes_from(source, data.body) : data.size;
  require_data(source, data.body, size);
  Stream stream = stream_of(start, source.size());
  stream.bytes.correct(data.size_field, size);
  return stream;
}

Stream au_stream(Source& source, uint64_t start) {
  constexpr uint64_t kUnknownSize = UINT32_MAX;
  const auto order = source.has(start, ".snd") ? kBig : kLittle;
  const uint64_t body = start + source.number(start + 4, 4, order);
  const Field size_field = {start + 8, 4, order};
  const uint64_t stated = size_field.read(source);
  const uint64_t size = stated == 0 || stated == kUnknownSize ? bytes_from(source, body) : stated;
  require_data(source, body, size);
  Stream stream = stream_of(start, body + size);
  stream.bytes.correct(size_field, kUnknownSize);
  return stream;
}

Stream sphere_stream(Source& source, uint64_t start) {
  constexpr size_t kHeaderBytes = 1024;
  const auto header = source.peek(start, kHeaderBytes);
  const bool is_shorten = header.find("embedded-shorten") != std::string_view::npos;
  if (!is_shorten && header.find("embedded-") != std::string_view::npos) {
    throw needs_conversion("This SPHERE file is compressed, and not with shorten");
  }
  if (header.size() < kHeaderBytes) throw damaged("it ends inside a header");
  static constexpr ForeignFormat kShorten = {0, "NIST_1A", "shorten SPHERE", "nistsphere"};
  Stream stream = stream_of(start, source.size());
  if (is_shorten) stream.foreign = &kShorten;
  if (const uint64_t frames = sphere_count(header); frames > 0) stream.frames = frames;
  return stream;
}

}  // namespace speechtok::audio
