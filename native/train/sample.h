#pragma once

#include <vector>

#include "train/frames.h"

namespace speechtok::train {

/// Rows spread evenly over some frames, in blocks on a device. The first blocks stay there, as many as fit, and the
/// others are read at each use. What a block holds does not depend on that.
class Sample {
 public:
  struct Shape {
    int64_t rows;
    int64_t run;  // This many neighbouring rows are read at a time, to spare the disk.
    int64_t block_rows;
    int64_t cache_bytes;
  };

  /// offset: [width], taken from every row. Its device is the blocks'.
  Sample(Frames& frames, int64_t total_rows, Shape shape, at::Tensor offset);

  int64_t rows() const { return runs_ * run_; }
  int64_t blocks() const;
  at::Tensor block(int64_t index);
  at::Tensor pick(const std::vector<int64_t>& rows);

 private:
  int64_t start_of(int64_t run) const;
  at::Tensor read(const std::vector<int64_t>& firsts, int64_t length);

  Frames* frames_;
  int64_t total_rows_;
  int64_t run_;
  int64_t runs_;
  int64_t block_runs_;
  at::Tensor offset_;
  std::vector<at::Tensor> cache_;
};

}  // namespace speechtok::train
