#pragma once

#include <vector>

#include "core/quantizer.h"
#include "core/target.h"

namespace speechtok {

/// Finite scalar quantization (Mentzer and others, 2024). Each value of a frame is rounded to one of a few levels, and
/// the token is the number that has those levels as its digits, the first value lowest.
class ScalarQuantizer final : public Quantizer {
 public:
  /// boundaries: where one level gives way to the next, rising. levels: what each level stands for, one more of them.
  ScalarQuantizer(int64_t width, const std::vector<double>& boundaries, const std::vector<double>& levels,
                  const Target& target);

  QuantizerTraits traits() const override { return {1, vectors_.size(0)}; }
  int64_t input_width() const override { return vectors_.size(1); }
  Packed quantize(const Packed& frames) const override;
  at::Tensor vectors(const at::Tensor& tokens) const override;

 private:
  at::Tensor boundaries_;
  at::Tensor place_values_;  // [width, 1]
  at::Tensor vectors_;       // [tokens, width]
};

}  // namespace speechtok
