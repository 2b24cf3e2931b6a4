#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "audio/ffmpeg.h"
#include "audio/source.h"
#include "audio/splice.h"

// Note [Containers are checked first]
// libsndfile decodes well but is careless about lengths. It says nothing when a WAV or Ogg file stops short, reads
// nothing of a WAV of size 0, stops where an MP3's header or its own estimate tells it to, and reads only the first of
// several joined files. So we walk each container ourselves, refuse it if part is missing, and show libsndfile one
// well-formed stream at a time, with its true length and without tags.

namespace speechtok::audio {

/// A well-formed file for libsndfile. A recording is one or more of them, played in turn.
struct Stream {
  Splice bytes;
  /// Samples per channel, where we know better than libsndfile. Decoding stops there.
  std::optional<uint64_t> frames;
  /// Whether anything that decodes beyond `frames` shows the header to be wrong.
  bool refuse_excess = false;
  /// Where this is set, ffmpeg reads the whole source instead.
  const ForeignFormat* foreign = nullptr;
};

/// Recognises the format by content. Throws if there is none, or if the container shows damage.
std::vector<Stream> find_streams(Source& source);

/// The same for a member of an archive, which may also be an npy waveform.
std::vector<Stream> find_member_streams(Source& source);

/// The length in a FLAC file's header. It has 0 frames if that states none, or if this is no FLAC file.
Length stated_flac_length(Source& source);

// One per format. `start` is the offset of its signature.
std::vector<Stream> wav_streams(Source& source, uint64_t start);
Stream wave64_stream(Source& source, uint64_t start);
Stream aiff_stream(Source& source, uint64_t start);
Stream caf_stream(Source& source, uint64_t start);
Stream au_stream(Source& source, uint64_t start);
Stream sphere_stream(Source& source, uint64_t start);
std::vector<Stream> flac_streams(Source& source, uint64_t start);
std::vector<Stream> ogg_streams(Source& source, uint64_t start);
Stream npy_stream(Source& source);
/// MPEG audio has no signature: this is empty if no frames are found near `start`.
std::vector<Stream> mpeg_streams(Source& source, uint64_t start, uint64_t end);

}  // namespace speechtok::audio
