#include "audio/audio.h"

#include <sndfile.h>
#include <soxr.h>

#include <string_view>
#include <vector>

#include "audio/conformer.h"
#include "audio/containers.h"
#include "audio/decoder.h"
#include "audio/source.h"
#include "core/failure.h"

namespace speechtok::audio {
namespace {

Waveform decode(Source& source, const std::vector<Stream>& streams, const Wanted& wanted) {
  Conformer conformer(wanted);
  for (const Stream& stream : streams) decode_stream(source, stream, conformer);
  return conformer.finish();
}

Length measure(Source& source, std::vector<Stream> (*find)(Source&)) {
  // Checking a FLAC container takes a pass over the file, which is too much for a whole corpus.
  if (const Length stated = stated_flac_length(source); stated.frames > 0) return stated;
  Length total;
  try {
    for (const Stream& stream : find(source)) {
      const Length length = measure_stream(source, stream);
      total = {total.frames + length.frames, total.seconds + length.seconds};
    }
  } catch (const Failure& failure) {
    // A header with no samples after it has a length all the same.
    if (source.size() == 0 || std::string_view(failure.code()) != "AUDIO_TOO_SHORT") throw;
  }
  return total;
}

/// Both libraries give "libname-1.2.3".
std::string without_name(const std::string& version) {
  return version.substr(version.find('-') + 1);
}

}  // namespace

Waveform decode_file(const std::string& path, const Wanted& wanted) {
  FileSource source(path);
  return decode(source, find_streams(source), wanted);
}

Waveform decode_range(const std::string& path, uint64_t offset, uint64_t length, const Wanted& wanted) {
  FileSource source(path, offset, length);
  return decode(source, find_member_streams(source), wanted);
}

Waveform decode_bytes(std::span<const uint8_t> bytes, const Wanted& wanted) {
  MemorySource source(bytes);
  return decode(source, find_streams(source), wanted);
}

Waveform conform(Waveform waveform, const Wanted& wanted) {
  return Conformer(wanted).convert(std::move(waveform));
}

Length measure_file(const std::string& path) {
  FileSource source(path);
  return measure(source, find_streams);
}

Length measure_range(const std::string& path, uint64_t offset, uint64_t length) {
  FileSource source(path, offset, length);
  return measure(source, find_member_streams);
}

std::string sndfile_version() {
  return without_name(sf_version_string());
}

std::string soxr_version() {
  return without_name(::soxr_version());
}

}  // namespace speechtok::audio
