#include "audio/containers.h"

#include <optional>
#include <string_view>
#include <utility>

#include "audio/failures.h"
#include "audio/tags.h"

namespace speechtok::audio {
namespace {

using namespace std::string_view_literals;

/// Nothing if the format is none that we know.
std::optional<std::vector<Stream>> recognise(Source& source) {
  if (source.size() == 0) throw no_samples();
  const uint64_t start = skip_id3v2(source, 0);
  if (start > source.size()) throw damaged("it ends inside its ID3 tag");
  const auto has = [&](uint64_t offset, std::string_view text) { return source.has(start + offset, text); };

  if (has(0, "fLaC")) return flac_streams(source, start);
  if (has(0, "OggS")) return ogg_streams(source, start);
  if ((has(0, "RIFF") || has(0, "RIFX") || has(0, "RF64")) && has(8, "WAVE")) return wav_streams(source, start);
  if (has(0, "riff") && has(24, "wave")) return std::vector{wave64_stream(source, start)};
  if (has(0, "FORM") && (has(8, "AIFF") || has(8, "AIFC"))) return std::vector{aiff_stream(source, start)};
  if (has(0, "caff")) return std::vector{caf_stream(source, start)};
  if (has(0, ".snd") || has(0, "dns.")) return std::vector{au_stream(source, start)};
  if (has(0, "NIST_1A")) return std::vector{sphere_stream(source, start)};
  // Before MPEG audio, so that MP3 frames inside a video are not taken for an MP3 file.
  if (const ForeignFormat* format = find_foreign_format(source, start)) {
    if (format->check != nullptr) format->check(source, start);
    std::vector<Stream> streams(1);
    streams.front().foreign = format;
    return streams;
  }
  if (auto streams = mpeg_streams(source, start, source.size()); !streams.empty()) return streams;

  if (has(0, "version https://git-lfs")) {
    throw Failure("AUDIO_UNREADABLE", "This is a Git LFS pointer, not audio. Fetch the audio with `git lfs pull`.");
  }
  return std::nullopt;
}

/// A file of lines of text. It comes here when no reader of manifests takes it.
bool looks_like_list(Source& source) {
  const std::string_view start = source.peek(0, 4096);
  return source.whole_file() >= 0 && start.find('\n') != std::string_view::npos &&
         start.find('\0') == std::string_view::npos;
}

constexpr auto kKnownFormats = "WAV, FLAC, Ogg, Opus, MP3, AIFF, CAF, AU, SPHERE or M4A audio"sv;

}  // namespace

std::vector<Stream> find_streams(Source& source) {
  if (auto streams = recognise(source)) return std::move(*streams);
  const auto* cure = looks_like_list(source)
                         ? "If it is a list, it is of no known kind: name its columns with --columns, or give "
                           "it a header with a column named path."
                         : "If it is audio of another kind, convert it with `ffmpeg -i INPUT -vn OUTPUT.flac`.";
  throw Failure("AUDIO_UNREADABLE", "This is not ", kKnownFormats, ". ", cure);
}

std::vector<Stream> find_member_streams(Source& source) {
  if (source.has(0, "\x93NUMPY")) return {npy_stream(source)};
  // An offset that points at the member's header would give an MP3 without its end, and no error.
  if (!source.has(0, "PK\x03\x04")) {
    if (auto streams = recognise(source)) return std::move(*streams);
  }
  throw Failure("AUDIO_UNREADABLE", "These bytes are not ", kKnownFormats,
                ", nor npy. The offset must be that of a member's data, in an archive without compression (`zip -0`).");
}

}  // namespace speechtok::audio
