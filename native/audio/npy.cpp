// A waveform saved by NumPy, as fairseq's archives may hold. libsndfile reads it once an AU header replaces its own.

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>

#include "audio/containers.h"
#include "audio/failures.h"

namespace speechtok::audio {
namespace {

/// The file states no rate. This is that of every model that fairseq feeds such files to.
constexpr uint32_t kSampleRate = 16'000;

/// The text between `open` and `close` that first follows `key` in the header's Python dictionary.
std::string_view value_of(std::string_view header, std::string_view key, char open, char close) {
  const size_t at = header.find(key);
  const size_t begin = at == std::string_view::npos ? at : header.find(open, at + key.size());
  const size_t end = begin == std::string_view::npos ? begin : header.find(close, begin + 1);
  if (end == std::string_view::npos) throw damaged("its npy header lacks ", key);
  return header.substr(begin + 1, end - begin - 1);
}

Failure not_a_waveform(std::string_view cause) {
  return Failure("AUDIO_UNREADABLE", "This npy array ", cause,
                 ". Store one channel of floats in [-1, 1] at 16 kHz, or store FLAC files.");
}

/// The length of an array of which at most one axis is not 1.
uint64_t length_of(std::string_view shape) {
  uint64_t length = 1;
  for (size_t at = 0; (at = shape.find_first_of("0123456789", at)) != std::string_view::npos;) {
    uint64_t axis = 0;
    const auto [end, error] = std::from_chars(shape.data() + at, shape.data() + shape.size(), axis);
    if (error != std::errc()) throw damaged("its npy header has an impossible shape");
    if (axis != 1 && length != 1) throw not_a_waveform("has several columns, as features have");
    length *= axis;
    at = static_cast<size_t>(end - shape.data());
  }
  return length;
}

std::string au_header(uint64_t sample_bytes, bool big_endian) {
  constexpr uint32_t kSignature = 0x2E736E64;
  constexpr uint32_t kHeaderBytes = 24;
  constexpr uint32_t kUnknownSize = UINT32_MAX;
  constexpr uint32_t kFloat = 6;
  constexpr uint32_t kDouble = 7;
  constexpr uint32_t kChannels = 1;
  const uint32_t encoding = sample_bytes == sizeof(float) ? kFloat : kDouble;
  std::string header;
  for (const uint32_t word : {kSignature, kHeaderBytes, kUnknownSize, encoding, kSampleRate, kChannels}) {
    for (int byte = 0; byte < 4; ++byte) header += static_cast<char>(word >> (8 * (big_endian ? 3 - byte : byte)));
  }
  return header;
}

}  // namespace

Stream npy_stream(Source& source) {
  const size_t size_bytes = source.number(6, 1, std::endian::little) == 1 ? 2 : 4;
  const uint64_t header_bytes = source.number(8, size_bytes, std::endian::little);
  const uint64_t body = 8 + size_bytes + header_bytes;
  if (body > source.size()) throw damaged("it ends inside a header");
  const std::string header(source.peek(8 + size_bytes, std::min<uint64_t>(header_bytes, Source::kWindowBytes)));

  const std::string_view type = value_of(header, "'descr'", '\'', '\'');
  if (type != "<f4" && type != "<f8" && type != ">f4" && type != ">f8") {
    throw not_a_waveform("holds neither float32 nor float64");
  }
  const uint64_t sample_bytes = type.back() == '4' ? 4 : 8;
  const uint64_t frames = length_of(value_of(header, "'shape'", '(', ')'));
  if (frames == 0) throw no_samples();
  const uint64_t present = (source.size() - body) / sample_bytes;
  if (present < frames) throw damaged("it ends after ", present, " of its ", frames, " samples");

  Stream stream;
  stream.bytes.append_bytes(au_header(sample_bytes, /*big_endian=*/type.front() == '>'));
  stream.bytes.append_range(body, body + frames * sample_bytes);
  stream.frames = frames;
  return stream;
}

}  // namespace speechtok::audio
