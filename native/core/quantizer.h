#pragma once

#include <cstdint>
#include <vector>

#include "core/context_stream.h"
#include "core/packed.h"

namespace speechtok {

struct QuantizerTraits {
  int64_t codebooks = 0;
  int64_t codebook_size = 0;
  Reach reach{};  // In frames.
  /// For codebooks of different rates: how many times each one's codes are repeated. Otherwise it is empty.
  std::vector<int64_t> strides{};
};

/// Turns frames of features into tokens.
class Quantizer {
 public:
  virtual ~Quantizer() = default;

  virtual QuantizerTraits traits() const = 0;
  /// The width of the frames that it takes.
  virtual int64_t input_width() const = 0;
  /// frames: [time, input_width] per segment. Returns int32 [time / stride, codebooks] per segment.
  virtual Packed quantize(const Packed& frames) const = 0;
  /// What the tokens stand for, summed over the codebooks. tokens: [rows, codebooks]. Returns [rows, width].
  virtual at::Tensor vectors(const at::Tensor& tokens) const = 0;
};

}  // namespace speechtok
