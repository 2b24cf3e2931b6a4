// MP3 and its siblings are bare runs of frames, each with a four-byte header. Any stated length is advice, so we count.

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "audio/containers.h"
#include "audio/failures.h"
#include "audio/tags.h"
#include "core/interrupt.h"

namespace speechtok::audio {
namespace {

constexpr auto kBig = std::endian::big;

struct Format {
  uint32_t layer = 0;
  uint32_t sample_rate = 0;
  bool mono = false;

  bool operator==(const Format&) const = default;
  bool is_mpeg1() const { return sample_rate >= 32'000; }
  uint32_t samples_per_frame() const { return layer == 1 ? 384 : (layer == 2 || is_mpeg1() ? 1152 : 576); }
};

struct Frame {
  Format format;
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
};

uint32_t kilobits_per_second(const Format& format, uint32_t index) {
  using Rates = std::array<uint32_t, 15>;
  constexpr Rates kLayer2 = {0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384};
  constexpr Rates kLayer3 = {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320};
  constexpr Rates kLowRateLayer1 = {0, 32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256};
  constexpr Rates kLowRateOthers = {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160};
  if (!format.is_mpeg1()) return (format.layer == 1 ? kLowRateLayer1 : kLowRateOthers)[index];
  return format.layer == 1 ? 32 * index : (format.layer == 2 ? kLayer2 : kLayer3)[index];
}

/// Finds the frames in one range of a source.
class FrameFinder {
 public:
  FrameFinder(Source& source, uint64_t end) : source_(source), end_(end) {}

  /// The whole frame at `offset`, if there is one.
  std::optional<Frame> at(uint64_t offset) const {
    if (offset + 4 > end_) return std::nullopt;
    const auto header = static_cast<uint32_t>(source_.number(offset, 4, kBig));
    const uint32_t version = header >> 19 & 3;
    const uint32_t layer = 4 - (header >> 17 & 3);
    const uint32_t bitrate_index = header >> 12 & 15;
    const uint32_t rate_index = header >> 10 & 3;
    const bool reserved = version == 1 || layer == 4 || bitrate_index == 0 || bitrate_index == 15 || rate_index == 3;
    if (header >> 21 != 0x7FF || reserved) return std::nullopt;

    constexpr std::array<uint32_t, 3> kMpeg1Rates = {44'100, 48'000, 32'000};
    const uint32_t divisor = version == 3 ? 1 : (version == 2 ? 2 : 4);
    const Format format = {layer, kMpeg1Rates[rate_index] / divisor, /*mono=*/(header >> 6 & 3) == 3};
    const uint64_t slot_bytes = layer == 1 ? 4 : 1;
    const uint64_t bytes_per_second = uint64_t{125} * kilobits_per_second(format, bitrate_index);
    const uint64_t slots = bytes_per_second * format.samples_per_frame() / format.sample_rate / slot_bytes;
    const uint64_t end = offset + (slots + (header >> 9 & 1)) * slot_bytes;
    return end <= end_ ? std::optional(Frame{format, offset, end}) : std::nullopt;
  }

  /// The first frame from `offset` up to `limit` that others follow, as four bytes alone may be a header by chance.
  std::optional<Frame> search(uint64_t offset, uint64_t limit) const {
    for (; (offset = source_.find(offset, "\xFF")) < limit; ++offset) {
      const auto frame = at(offset);
      if (frame && is_followed(*frame)) return frame;
    }
    return std::nullopt;
  }

 private:
  bool is_followed(Frame frame) const {
    constexpr int kEnough = 5;
    for (int followers = 0; followers < kEnough; ++followers) {
      const auto next = at(frame.end);
      if (!next || next->format != frame.format) {
        return followers > 0 && (frame.end == end_ || source_.has(frame.end, "TAG"));
      }
      frame = *next;
    }
    return true;
  }

  Source& source_;
  uint64_t end_;
};

/// Where the Xing header is, if `frame` holds one in place of audio. It opens a file, and gives its length and the
/// encoder's delay.
std::optional<uint64_t> find_xing(Source& source, const Frame& frame) {
  const Format& format = frame.format;
  const uint64_t side_info_bytes = format.is_mpeg1() ? (format.mono ? 17 : 32) : (format.mono ? 9 : 17);
  const uint64_t offset = frame.begin + 4 + side_info_bytes;
  if (format.layer != 3 || offset + 16 > frame.end) return std::nullopt;
  if (!source.has(offset, "Xing") && !source.has(offset, "Info")) return std::nullopt;
  // The first two bytes may be a checksum.
  const bool silent = source.has(frame.begin + 6, std::string(side_info_bytes - 2, '\0'));
  return silent ? std::optional(offset) : std::nullopt;
}

/// The frames of one file among those that were joined.
class Run {
 public:
  Run(Source& source, const Frame& first) : first_(first) {
    // Without a tag in front, libsndfile looks for a Macintosh resource fork in the working folder.
    stream_.bytes.append_bytes(std::string("ID3\x03\0\0\0\0\0\x10", 10) + std::string(16, '\0'));
    tag_bytes_ = stream_.bytes.size();
    const auto xing = find_xing(source, first);
    if (!xing) {
      add(first);
    } else if (const uint64_t flags = source.number(*xing + 4, 4, kBig); (flags & 1) != 0) {
      stream_.bytes.append_range(first.begin, first.end);
      count_field_ = {*xing + 8, 4, kBig};
      if ((flags & 2) != 0) size_field_ = {*xing + 12, 4, kBig};
    }
  }

  void add(const Frame& frame) {
    stream_.bytes.append_range(frame.begin, frame.end);
    smallest_frame_ = std::min(smallest_frame_, frame.size());
    largest_frame_ = std::max(largest_frame_, frame.size());
    ++frames_;
  }

  const Format& format() const { return first_.format; }
  bool could_hide_a_frame(uint64_t bytes) const { return bytes >= std::min(smallest_frame_, first_.size()); }

  void finish(std::vector<Stream>& streams) {
    // The decoder takes a lone frame for noise, and prints as much. Its delay is longer than that anyway.
    if (frames_ < 2) return;
    if (count_field_) {
      stream_.bytes.correct(*count_field_, frames_);
      if (size_field_) stream_.bytes.correct(*size_field_, stream_.bytes.size() - tag_bytes_);
    } else {
      // libsndfile stops at an estimate: the file's size over the first frame's. Zeros that are never reached make it
      // large enough. A made-up Xing header would too, but would move the samples from where other programs have them.
      stream_.frames = frames_ * format().samples_per_frame();
      stream_.bytes.append_zeros(frames_ * largest_frame_);
    }
    streams.push_back(std::move(stream_));
  }

 private:
  Frame first_;
  Stream stream_;
  uint64_t tag_bytes_ = 0;
  std::optional<Field> count_field_;
  std::optional<Field> size_field_;
  uint64_t frames_ = 0;
  uint64_t smallest_frame_ = UINT64_MAX;
  uint64_t largest_frame_ = 0;
};

/// Tags lie between the frames of joined files.
bool tag_starts_at(Source& source, uint64_t offset) {
  return source.has(offset, "ID3") || source.has(offset, "TAG") || source.has(offset, "APETAGEX") ||
         source.has(offset, "LYRICSBEGIN");
}

}  // namespace

std::vector<Stream> mpeg_streams(Source& source, uint64_t start, uint64_t end) {
  constexpr uint64_t kMaxLeadingBytes = 65'536;
  const FrameFinder finder(source, end);
  const auto first = finder.search(start, std::min(end, start + kMaxLeadingBytes));
  if (!first) return {};

  std::vector<Stream> streams;
  Run run(source, *first);
  for (uint64_t offset = first->end; offset < end;) {
    check_interrupt();
    auto frame = finder.at(offset);
    if (!frame || frame->format != run.format()) {
      const uint64_t after_id3v1 = offset + (source.has(offset, "TAG") ? kId3v1Bytes : 0);
      frame = finder.search(skip_id3v2(source, after_id3v1), end);
    }
    if (!frame) break;
    const bool opens_file = find_xing(source, *frame).has_value();
    if (!opens_file && run.could_hide_a_frame(frame->begin - offset) && !tag_starts_at(source, offset)) {
      throw damaged("MP3 frames are missing between bytes ", offset, " and ", frame->begin);
    }
    if (opens_file || frame->format != run.format()) {
      run.finish(streams);
      run = Run(source, *frame);
    } else {
      run.add(*frame);
    }
    offset = frame->end;
  }
  run.finish(streams);
  if (streams.empty()) throw no_samples();
  return streams;
}

}  // namespace speechtok::audio
