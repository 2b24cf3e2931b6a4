#include "audio/ffmpeg.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "audio/child.h"
#include "audio/failures.h"
#include "core/interrupt.h"

namespace speechtok::audio {
namespace {

static_assert(std::endian::native == std::endian::little, "ffmpeg is asked for little-endian samples");

/// A WAV file that is written to a pipe has all of its header before its samples.
class WavPipe {
 public:
  explicit WavPipe(Child& child) : child_(child) {}

  /// False if the output ends before any samples.
  bool read_header() {
    constexpr uint32_t kMostChunkBytes = 1 << 16;
    if (!next(12)) return false;
    while (next(8)) {
      if (bytes_.starts_with("data")) return channels_ > 0;
      const bool is_format = bytes_.starts_with("fmt ");
      const uint32_t size = number(4, 4);
      if (size > kMostChunkBytes || !next(size + size % 2)) return false;
      if (!is_format) continue;
      channels_ = number(2, 2);
      sample_rate_ = static_cast<int>(number(4, 4));
    }
    return false;
  }

  int sample_rate() const { return sample_rate_; }

  /// Gives `take` each block of interleaved samples, and the number of channels.
  template <typename Take>
  void read_samples(const Take& take) {
    std::vector<float> block(std::max<size_t>(1, Conformer::kBlockSamples / channels_) * channels_);
    const std::span bytes(reinterpret_cast<char*>(block.data()), block.size() * sizeof(float));
    while (const size_t frames = child_.read(bytes) / sizeof(float) / channels_) {
      take(std::span(block).first(frames * channels_), channels_);
    }
  }

 private:
  bool next(size_t count) {
    bytes_.resize(count);
    return child_.read(bytes_) == count;
  }

  uint32_t number(size_t offset, size_t width) const {
    MemorySource source({reinterpret_cast<const uint8_t*>(bytes_.data()), bytes_.size()});
    return static_cast<uint32_t>(source.number(offset, width, std::endian::little));
  }

  Child& child_;
  std::string bytes_;
  size_t channels_ = 0;
  int sample_rate_ = 0;
};

/// ffmpeg must be able to seek: the index of an MP4 file is often at its end.
Descriptor copy_to_memory_file(Source& source) {
  Descriptor copy(::memfd_create("audio", MFD_CLOEXEC));
  for (uint64_t offset = 0; offset < source.size();) {
    check_interrupt();
    const auto bytes = source.peek(offset, Source::kWindowBytes);
    const ssize_t written = ::pwrite(copy.number(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written <= 0) throw std::system_error(errno, std::generic_category());
    offset += static_cast<uint64_t>(written);
  }
  return copy;
}

/// The file is its standard input, so ffmpeg never sees a name that it could take for an option or a protocol.
std::vector<std::string> arguments_for(const ForeignFormat& format) {
  const std::string demuxer(format.demuxer);
  // clang-format off
  return {"ffmpeg", "-nostdin", "-loglevel", "error", "-xerror", "-threads", "1",
          "-protocol_whitelist", "file", "-format_whitelist", demuxer, "-f", demuxer, "-i", "file:/proc/self/fd/0",
          "-map", "0:a:0", "-map_metadata", "-1", "-codec:a", "pcm_f32le", "-f", "wav", "pipe:1"};
  // clang-format on
}

/// Drops the "[mov @ 0x5f3c] " before a message, and the full stop after it.
std::string tidy(std::string said) {
  while (said.starts_with('[') && said.find("] ") != std::string::npos) said.erase(0, said.find("] ") + 2);
  said.erase(said.find_last_not_of(". \r") + 1);
  return said;
}

using Reader = std::function<void(WavPipe&)>;

void run(Source& source, const ForeignFormat& format, const Reader& read) {
  std::optional<Descriptor> copy;
  if (source.whole_file() < 0) copy.emplace(copy_to_memory_file(source));
  Child ffmpeg(arguments_for(format), copy ? copy->number() : source.whole_file());
  WavPipe output(ffmpeg);
  if (output.read_header()) read(output);

  // ffmpeg reports some damage and still exits with 0.
  const auto complaint = ffmpeg.complaint();
  if (!complaint) return;
  if (complaint->find("matches no streams") != std::string::npos) {
    throw Failure("AUDIO_UNREADABLE", "This ", format.name, " file has no audio track. Leave it out.");
  }
  throw damaged("ffmpeg fails on this ", format.name, " file (", tidy(*complaint), ")");
}

void run_or_explain(Source& source, const ForeignFormat& format, const Reader& read) {
  try {
    run(source, format, read);
  } catch (const std::system_error& error) {
    std::string problem = "did not run (" + error.code().message() + "). Check the limits on processes and open files.";
    if (error.code() == std::errc::timed_out) problem = "stalled on it. Convert the file to FLAC.";
    if (error.code() == std::errc::no_such_file_or_directory) {
      problem =
          "is not on PATH. Install ffmpeg with the system's package manager or from conda-forge; `speechtok doctor` "
          "shows it.";
    }
    throw Failure("AUDIO_UNREADABLE", "This is ", format.name, ", which takes the ffmpeg program, but that ", problem);
  }
}

}  // namespace

uint64_t decode_with_ffmpeg(Source& source, const ForeignFormat& format, Conformer& conformer) {
  uint64_t frames = 0;
  run_or_explain(source, format, [&](WavPipe& output) {
    conformer.start(output.sample_rate(), /*frames_ahead=*/0);
    output.read_samples([&](std::span<const float> block, size_t channels) {
      frames += block.size() / channels;
      conformer.add(block, channels);
    });
  });
  return frames;
}

Length measure_with_ffmpeg(Source& source, const ForeignFormat& format) {
  uint64_t frames = 0;
  int sample_rate = 0;
  run_or_explain(source, format, [&](WavPipe& output) {
    sample_rate = output.sample_rate();
    output.read_samples([&](std::span<const float> block, size_t channels) { frames += block.size() / channels; });
  });
  if (frames == 0) throw no_samples();
  return Length::of(frames, sample_rate);
}

}  // namespace speechtok::audio
