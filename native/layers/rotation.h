#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace speechtok {

/// Turns each pair of a head's channels by an angle that grows with the step (Su and others, 2021).
class Rotation {
 public:
  /// A pair is either the channels i and i + half a head, or the channels 2i and 2i + 1.
  enum class Pairs : uint8_t { kHalves, kNeighbours };

  /// steps: float32 [rows], on the CPU. frequencies: float32 [half a head], on the CPU.
  Rotation(const at::Tensor& steps, const at::Tensor& frequencies, Pairs pairs, c10::Device device);

  /// The usual frequencies, which fall from 1 to nearly 1 / base.
  static at::Tensor frequencies(int64_t head_width, double base);
  /// The steps of segments that each count from 0.
  static at::Tensor steps_within(const std::vector<int64_t>& lengths);

  /// x: [rows, heads * head width]. Returns the same shape.
  at::Tensor operator()(const at::Tensor& x) const;
  /// Turns the queries and the keys in [rows, 3 * width], where they lie before the values.
  void turn_queries_and_keys(const at::Tensor& query_key_value) const;

 private:
  int64_t pair_axis() const { return pairs_ == Pairs::kNeighbours ? 3 : 2; }

  int64_t half_width_;
  Pairs pairs_;
  at::Tensor cosines_;
  at::Tensor signed_sines_;
};

}  // namespace speechtok
