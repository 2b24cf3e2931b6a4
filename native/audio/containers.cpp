#include "audio/containers.h"

#include <array>
#include <string_view>

#include "audio/failures.h"
#include "audio/tags.h"

namespace speechtok::audio {
namespace {

using namespace std::string_view_literals;

struct ForeignFormat {
  uint64_t offset;
  std::string_view signature;
  std::string_view name;
};

// Named so that the message helps, and so that MP3 frames inside a video are not taken for an MP3 file.
constexpr auto kForeignFormats = std::to_array<ForeignFormat>({
    {4, "ftyp", "M4A, MP4 or QuickTime"},
    {0, "\x1A\x45\xDF\xA3", "WebM or Matroska"},
    {8, "AVI ", "AVI"},
    {0, "FLV\x01", "Flash video"},
    {0, "\0\0\x01\xBA"sv, "MPEG video"},
    {0, "\x30\x26\xB2\x75", "Windows Media"},
    {0, "\xFF\xF1", "AAC"},
    {0, "\xFF\xF9", "AAC"},
    {0, "#!AMR", "AMR"},
    {0, "wvpk", "WavPack"},
});

}  // namespace

std::vector<Stream> find_streams(Source& source) {
  if (source.size() == 0) throw no_samples();
  const uint64_t start = skip_id3v2(source, 0);
  if (start > source.size()) throw damaged("it ends inside its ID3 tag");
  const auto has = [&](uint64_t offset, std::string_view text) { return source.has(start + offset, text); };

  if (has(0, "fLaC")) return flac_streams(source, start);
  if (has(0, "OggS")) return ogg_streams(source, start);
  if ((has(0, "RIFF") || has(0, "RIFX") || has(0, "RF64")) && has(8, "WAVE")) return wav_streams(source, start);
  if (has(0, "riff") && has(24, "wave")) return {wave64_stream(source, start)};
  if (has(0, "FORM") && (has(8, "AIFF") || has(8, "AIFC"))) return {aiff_stream(source, start)};
  if (has(0, "caff")) return {caf_stream(source, start)};
  if (has(0, ".snd") || has(0, "dns.")) return {au_stream(source, start)};
  if (has(0, "NIST_1A")) return {sphere_stream(source, start)};
  for (const auto& [offset, signature, name] : kForeignFormats) {
    if (has(offset, signature)) throw needs_conversion("This is ", name, ", which speechtok does not read");
  }
  if (auto streams = mpeg_streams(source, start, source.size()); !streams.empty()) return streams;

  if (has(0, "version https://git-lfs")) {
    throw Failure("AUDIO_UNREADABLE", "This is a Git LFS pointer, not audio. Fetch the audio with `git lfs pull`.");
  }
  throw Failure("AUDIO_UNREADABLE", "This is not WAV, FLAC, Ogg, Opus, MP3, AIFF, CAF, AU or SPHERE audio. ",
                "Manifests are not read: name the audio's folder. If it is audio of another kind, convert it with "
                "`ffmpeg -i INPUT -vn OUTPUT.flac`.");
}

}  // namespace speechtok::audio
