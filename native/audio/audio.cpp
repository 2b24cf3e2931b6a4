#include "audio/audio.h"

#include <sndfile.h>
#include <soxr.h>

#include "audio/conformer.h"
#include "audio/containers.h"
#include "audio/decoder.h"
#include "audio/source.h"

namespace speechtok::audio {
namespace {

Waveform decode(Source& source, int sample_rate) {
  Conformer conformer(sample_rate);
  for (const Stream& stream : find_streams(source)) decode_stream(source, stream, conformer);
  return conformer.finish();
}

/// Both libraries give "libname-1.2.3".
std::string without_name(const std::string& version) {
  return version.substr(version.find('-') + 1);
}

}  // namespace

Waveform decode_file(const std::string& path, int sample_rate) {
  FileSource source(path);
  return decode(source, sample_rate);
}

Waveform decode_bytes(std::span<const uint8_t> bytes, int sample_rate) {
  MemorySource source(bytes);
  return decode(source, sample_rate);
}

Waveform conform(Waveform waveform, int sample_rate) {
  return Conformer(sample_rate).convert(std::move(waveform));
}

std::string sndfile_version() {
  return without_name(sf_version_string());
}

std::string soxr_version() {
  return without_name(::soxr_version());
}

}  // namespace speechtok::audio
