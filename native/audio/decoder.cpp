#include "audio/decoder.h"

#include <sndfile.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "audio/failures.h"
#include "core/interrupt.h"

namespace speechtok::audio {
namespace {

/// libsndfile's error message, reworded to fit into the middle of a sentence.
std::string describe(int error) {
  std::string text = sf_error_number(error);
  if (text.starts_with("Error : ")) text.erase(0, 8);
  text.erase(text.find_last_not_of(". \n") + 1);
  return text;
}

/// libsndfile, reading from a splice.
class SoundFile {
 public:
  SoundFile(Source& source, const Splice& bytes) : source_(source), bytes_(bytes) {
    static SF_VIRTUAL_IO callbacks = {on_length, on_seek, on_read, nullptr, on_tell};
    // Opening reports its errors through globals.
    static std::mutex opening;
    const std::lock_guard lock(opening);
    file_.reset(sf_open_virtual(&callbacks, SFM_READ, &info_, this));
    if (read_failure_) std::rethrow_exception(read_failure_);
    if (!file_)
      throw needs_conversion("The header is damaged or the encoding unknown (", describe(sf_error(nullptr)), ")");
  }
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  int channels() const { return info_.channels; }
  int sample_rate() const { return info_.samplerate; }
  std::optional<uint64_t> frames() const {
    return info_.frames == SF_COUNT_MAX ? std::nullopt : std::optional<uint64_t>(info_.frames);
  }

  /// Returns how many frames it read, at most `frames`.
  size_t read(float* interleaved, size_t frames) {
    const sf_count_t count = sf_readf_float(file_.get(), interleaved, static_cast<sf_count_t>(frames));
    if (read_failure_) std::rethrow_exception(read_failure_);
    return static_cast<size_t>(std::max<sf_count_t>(count, 0));
  }

  /// Like `read`, but throws if decoding fails. `done` is the number of frames before these, for the message.
  size_t read_checked(float* interleaved, size_t frames, uint64_t done) {
    check_interrupt();
    const size_t count = read(interleaved, frames);
    const int error = sf_error(file_.get());
    if (error != SF_ERR_NO_ERROR) throw damaged("decoding fails after sample ", done, " (", describe(error), ")");
    return count;
  }

 private:
  struct Close {
    void operator()(SNDFILE* file) const { sf_close(file); }
  };

  static SoundFile& self(void* user) { return *static_cast<SoundFile*>(user); }
  static sf_count_t on_length(void* user) { return static_cast<sf_count_t>(self(user).bytes_.size()); }
  static sf_count_t on_tell(void* user) { return self(user).position_; }

  static sf_count_t on_seek(sf_count_t offset, int whence, void* user) {
    const sf_count_t origin = whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? on_tell(user) : on_length(user));
    if (offset < -origin || offset > SF_COUNT_MAX - origin) return -1;
    return self(user).position_ = origin + offset;
  }

  static sf_count_t on_read(void* out, sf_count_t count, void* user) {
    SoundFile& file = self(user);
    if (count <= 0) return 0;
    try {
      const std::span buffer(static_cast<char*>(out), static_cast<size_t>(count));
      const auto got = static_cast<sf_count_t>(file.bytes_.read(file.source_, file.position_, buffer));
      file.position_ += got;
      return got;
    } catch (...) {
      // An exception must not pass through C.
      file.read_failure_ = std::current_exception();
      return 0;
    }
  }

  Source& source_;
  const Splice& bytes_;
  sf_count_t position_ = 0;
  std::exception_ptr read_failure_;
  SF_INFO info_ = {};
  std::unique_ptr<SNDFILE, Close> file_;
};

}  // namespace

void decode_stream(Source& source, const Stream& stream, Conformer& conformer) {
  if (stream.foreign != nullptr) {
    const uint64_t decoded = decode_with_ffmpeg(source, *stream.foreign, conformer);
    const uint64_t stated = stream.frames.value_or(0);
    if (decoded < stated) throw damaged("it ends after ", decoded, " of its ", stated, " samples");
    return;
  }
  SoundFile file(source, stream.bytes);
  const auto expected = stream.frames ? stream.frames : file.frames();
  conformer.start(file.sample_rate(), expected.value_or(0));

  const auto channels = static_cast<size_t>(file.channels());
  const size_t block_frames = std::max<size_t>(1, Conformer::kBlockSamples / channels);
  std::vector<float> block(block_frames * channels);
  const uint64_t limit = expected.value_or(UINT64_MAX);
  uint64_t decoded = 0;
  while (decoded < limit) {
    const size_t frames = file.read_checked(block.data(), std::min<uint64_t>(block_frames, limit - decoded), decoded);
    if (frames == 0) break;
    conformer.add(std::span(block).first(frames * channels), channels);
    decoded += frames;
  }
  if (expected && decoded < limit) throw damaged("it ends after ", decoded, " of its ", limit, " samples");
  if (stream.refuse_excess && file.read(block.data(), 1) > 0) {
    throw damaged("it goes on after the ", limit, " samples that its header promises");
  }
}

Length measure_stream(Source& source, const Stream& stream) {
  if (stream.foreign != nullptr) return measure_with_ffmpeg(source, *stream.foreign);
  SoundFile file(source, stream.bytes);
  if (const auto stated = stream.frames ? stream.frames : file.frames()) return Length::of(*stated, file.sample_rate());

  std::vector<float> block(Conformer::kBlockSamples * static_cast<size_t>(file.channels()));
  for (uint64_t counted = 0;;) {
    const size_t frames = file.read_checked(block.data(), Conformer::kBlockSamples, counted);
    if (frames == 0) return Length::of(counted, file.sample_rate());
    counted += frames;
  }
}

}  // namespace speechtok::audio
