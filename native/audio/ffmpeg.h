#pragma once

#include <cstdint>
#include <string_view>

#include "audio/conformer.h"
#include "audio/source.h"

namespace speechtok::audio {

/// A format that the ffmpeg program decodes for us.
struct ForeignFormat {
  uint64_t offset;
  std::string_view signature;
  std::string_view name;
  /// ffmpeg is told the format. Left to guess, it might find a playlist, and open the files and URLs that this names.
  std::string_view demuxer;
  /// Throws if the container is cut short, where ffmpeg would not always say so.
  void (*check)(Source& source, uint64_t start) = nullptr;
};

/// The format whose signature is at `start`, or null.
const ForeignFormat* find_foreign_format(Source& source, uint64_t start);

/// Decodes all of the first audio track into `conformer`, or throws. Returns its samples per channel.
uint64_t decode_with_ffmpeg(Source& source, const ForeignFormat& format, Conformer& conformer);

/// Measures the length by decoding the same track and discarding the samples.
Length measure_with_ffmpeg(Source& source, const ForeignFormat& format);

}  // namespace speechtok::audio
