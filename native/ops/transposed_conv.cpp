#include "ops/transposed_conv.h"

namespace speechtok::ops {
namespace {

/// From [in, out, 2 * stride] to [stride * out, in, 2]. The earlier of two rows meets the kernel's second half.
at::Tensor filters_by_phase(const at::Tensor& weight) {
  return weight.unflatten(2, {2, -1}).flip(2).permute({3, 1, 0, 2}).flatten(0, 1);
}

}  // namespace

TransposedConv::TransposedConv(const at::Tensor& weight, const at::Tensor& bias, int64_t trim_before,
                               int64_t trim_after, const Target& target)
    : stride_(weight.size(2) / 2),
      trim_before_(trim_before),
      trim_after_(trim_after),
      phases_(filters_by_phase(weight), bias.repeat(stride_), {.pad_before = 1, .pad_after = 1}, target) {}

Packed TransposedConv::operator()(const Packed& input) const {
  std::vector<at::Tensor> clips = phases_(input).segments();
  for (auto& clip : clips) {
    const int64_t rows = clip.size(0) * stride_;
    clip = clip.reshape({rows, -1}).slice(0, trim_before_, rows - trim_after_);
  }
  return Packed::join(clips);
}

}  // namespace speechtok::ops
