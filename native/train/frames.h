#pragma once

#include <ATen/core/Tensor.h>

#include <fstream>
#include <string>
#include <utility>
#include <vector>

namespace speechtok::train {

/// The features to train on, as one matrix that need not fit in memory.
class Frames {
 public:
  virtual ~Frames() = default;

  virtual int64_t width() const = 0;
  /// Returns `length` rows from each of `firsts`, end to end, as finite float32 on any device.
  virtual at::Tensor read(const std::vector<int64_t>& firsts, int64_t length) = 0;
};

class HeldFrames final : public Frames {
 public:
  explicit HeldFrames(at::Tensor rows) : rows_(std::move(rows)) {}

  int64_t width() const override { return rows_.size(1); }
  at::Tensor read(const std::vector<int64_t>& firsts, int64_t length) override;

 private:
  at::Tensor rows_;
};

/// Stretches of float32 files, end to end.
class FileFrames final : public Frames {
 public:
  struct Stretch {
    size_t file;
    int64_t byte_offset;
    int64_t rows;
  };

  FileFrames(std::vector<std::string> files, std::vector<Stretch> stretches, int64_t width);

  int64_t width() const override { return width_; }
  at::Tensor read(const std::vector<int64_t>& firsts, int64_t length) override;

 private:
  void read_stretch(const Stretch& stretch, float* to);

  std::vector<std::string> files_;
  std::vector<Stretch> stretches_;
  std::vector<int64_t> starts_;  // The first row of each stretch, and then the number of rows.
  int64_t width_;
  size_t open_file_ = 0;  // One at a time, as a dump may have more shards than a process may open.
  std::ifstream stream_;
};

}  // namespace speechtok::train
