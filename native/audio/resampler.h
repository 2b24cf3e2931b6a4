#pragma once

#include <soxr.h>

#include <memory>
#include <span>
#include <vector>

#include "core/buffer.h"

namespace speechtok::audio {

/// Streams one channel through soxr at its HQ setting, the default of librosa and python-soxr. How the input is cut
/// into blocks does not change the output.
class Resampler {
 public:
  Resampler(int from_rate, int to_rate);

  /// Appends to `out` as much as is ready.
  void add(std::span<const float> samples, Buffer<float>& out);
  /// Appends the rest.
  void flush(Buffer<float>& out);

 private:
  struct Delete {
    void operator()(soxr_t handle) const { soxr_delete(handle); }
  };

  std::unique_ptr<soxr, Delete> handle_;
  std::vector<float> block_;
};

}  // namespace speechtok::audio
