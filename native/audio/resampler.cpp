#include "audio/resampler.h"

#include <mutex>

#include "core/failure.h"

namespace speechtok::audio {
namespace {

constexpr size_t kBlockSamples = 16'384;

void check(soxr_error_t error) {
  if (error != nullptr) throw Failure("INTERNAL", "The resampler failed: ", error, ".");
}

}  // namespace

Resampler::Resampler(int from_rate, int to_rate) : block_(kBlockSamples) {
  // Designing the filter grows global tables, which soxr guards only in some builds.
  static std::mutex designing;
  const std::lock_guard lock(designing);
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, /*flags=*/0);
  soxr_error_t error = nullptr;
  handle_.reset(soxr_create(from_rate, to_rate, /*num_channels=*/1, &error, nullptr, &quality, nullptr));
  check(error);
}

void Resampler::add(std::span<const float> samples, Buffer<float>& out) {
  while (!samples.empty()) {
    size_t taken = 0;
    size_t made = 0;
    check(soxr_process(handle_.get(), samples.data(), samples.size(), &taken, block_.data(), block_.size(), &made));
    out.append(std::span(block_).first(made));
    samples = samples.subspan(taken);
  }
}

void Resampler::flush(Buffer<float>& out) {
  for (size_t made = 1; made > 0;) {
    check(soxr_process(handle_.get(), nullptr, 0, nullptr, block_.data(), block_.size(), &made));
    out.append(std::span(block_).first(made));
  }
}

}  // namespace speechtok::audio
