#include "train/frames.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <bit>
#include <span>

#include "core/interrupt.h"

namespace speechtok::train {
namespace {

/// Also false past 2^50, where sums of squares would overflow.
bool all_usable(std::span<const float> values) {
  constexpr uint32_t kLimit = std::bit_cast<uint32_t>(0x1p50F);
  uint32_t largest = 0;
#pragma omp simd reduction(max : largest)
  for (size_t index = 0; index < values.size();
       ++index) {  // NOLINT(modernize-loop-convert): the pragma needs an index.
    largest = std::max(largest, std::bit_cast<uint32_t>(values[index]) & 0x7FFFFFFFU);
  }
  return largest < kLimit;
}

}  // namespace

at::Tensor HeldFrames::read(const std::vector<int64_t>& firsts, int64_t length) {
  std::vector<at::Tensor> parts(firsts.size());
  std::ranges::transform(firsts, parts.begin(), [&](int64_t first) { return rows_.narrow(0, first, length); });
  return at::cat(parts);
}

FileFrames::FileFrames(std::vector<std::string> files, std::vector<Stretch> stretches, int64_t width)
    : files_(std::move(files)), stretches_(std::move(stretches)), starts_{0}, width_(width) {
  for (const Stretch& stretch : stretches_) starts_.push_back(starts_.back() + stretch.rows);
  stream_.rdbuf()->pubsetbuf(nullptr, 0);
}

at::Tensor FileFrames::read(const std::vector<int64_t>& firsts, int64_t length) {
  check_interrupt();
  auto rows = at::empty({std::ssize(firsts) * length, width_}, at::TensorOptions(c10::kFloat));
  float* to = rows.mutable_data_ptr<float>();
  for (const int64_t first : firsts) {
    TORCH_CHECK(first >= 0 && first + length <= starts_.back(), "frames out of range");
    for (int64_t row = first; row < first + length;) {
      const auto index = std::ranges::upper_bound(starts_, row) - starts_.begin() - 1;
      Stretch part = stretches_[index];
      part.byte_offset += (row - starts_[index]) * width_ * static_cast<int64_t>(sizeof(float));
      part.rows = std::min(first + length, starts_[index + 1]) - row;
      read_stretch(part, to);
      to += part.rows * width_;
      row += part.rows;
    }
  }
  return rows;
}

void FileFrames::read_stretch(const Stretch& stretch, float* to) {
  const std::string& path = files_.at(stretch.file);
  if (!stream_.is_open() || open_file_ != stretch.file) {
    stream_.close();
    stream_.open(path, std::ios::binary);
    open_file_ = stretch.file;
  }
  const std::span values(to, stretch.rows * width_);
  stream_.seekg(stretch.byte_offset);
  if (!stream_.read(reinterpret_cast<char*>(to), static_cast<std::streamsize>(values.size_bytes()))) {
    throw Failure("FEATURES_INVALID", path,
                  " can no longer be read to its end. Leave it in place while training runs.");
  }
  if (!all_usable(values)) {
    throw Failure("FEATURES_INVALID", path,
                  " holds NaN, infinite or enormous values. Dump the features again, in fp32.");
  }
}

}  // namespace speechtok::train
