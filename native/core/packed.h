#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace speechtok {

// Note [Packed frames]
// A batch is one matrix with the rows of all its segments (utterances, or chunks of them) end to end. Work that treats
// each row alone sees one large matrix, which is what matrix products need to be fast. Work that looks along time,
// attention and convolution, goes segment by segment. There is no padding, so a segment can't see its companions.
struct Packed {
  at::Tensor rows;               // [sum of lengths, ...]
  std::vector<int64_t> offsets;  // Segment i is rows offsets[i] to offsets[i + 1].

  static Packed single(const at::Tensor& rows) { return {rows, {0, rows.size(0)}}; }
  static Packed join(const std::vector<at::Tensor>& segments);

  size_t count() const { return offsets.size() - 1; }
  int64_t length(size_t index) const { return offsets[index + 1] - offsets[index]; }
  std::vector<int64_t> lengths() const;
  int64_t longest() const;
  /// The indices of the segments.
  std::vector<size_t> longest_first() const;
  at::Tensor segment(size_t index) const { return rows.narrow(/*dim=*/0, offsets[index], length(index)); }
  /// Under autograd these views share one gradient, whereas each `segment` call makes one as large as the batch.
  std::vector<at::Tensor> segments() const { return rows.split_with_sizes(lengths()); }
  /// For flat segments that each hold whole rows of `width` values.
  Packed in_rows_of(int64_t width) const;
  /// The opposite: each segment as one run of values.
  Packed flattened() const;
  /// The same segments with other contents.
  Packed with(const at::Tensor& other) const { return {other, offsets}; }
};

/// Copies a tensor from the CPU without waiting for the work that a GPU still has before it.
at::Tensor send_to(c10::Device device, const at::Tensor& tensor);
at::Tensor send_integers(c10::Device device, const std::vector<int64_t>& values, c10::ScalarType type = c10::kLong);

}  // namespace speechtok
