#pragma once

#include <optional>
#include <vector>

#include "layers/streaming.h"
#include "ops/conv.h"
#include "ops/norm.h"
#include "ops/transposed_conv.h"

// The layers of SEANet, the network of EnCodec and Mimi. Each takes whole clips, [time, channels] per segment.
namespace speechtok::seanet {

using ops::Activation;

/// Pads so that `length` rows give ceil(length / stride). With a kernel of 10 and a stride of 5, that is 3 rows before
/// and 2 after, or if it is causal 5 before; and then as many more after as complete the last stride.
class Conv {
 public:
  Conv(const Weights& weights, const Settings& settings, int64_t stride = 1, int64_t dilation = 1);

  Packed operator()(const Packed& x, Activation activation = Activation::kNone, const at::Tensor& residual = {}) const;
  /// The same, on the input's ELU.
  Packed after_elu(const Packed& x, Activation activation = Activation::kNone) const;

  /// The most rows past its own that an output looks at on either side.
  int64_t reach() const { return padding_.before; }
  int64_t out_width() const { return conv_.out_width(); }

 private:
  struct Padding {
    Padding(const Settings& settings, int64_t total);

    // The rows are zeros unless one of these two is set.
    bool reflects;
    bool repeats_edges;
    int64_t after;
    int64_t before;

    bool is_zeros() const { return !reflects && !repeats_edges; }
  };

  Conv(const at::Tensor& weight, const Weights& weights, const Settings& settings, int64_t stride, int64_t dilation);
  int64_t rows_after(int64_t length) const;
  /// Returns the rows that go before each clip and those that go after it, in turn.
  Packed margins(const Packed& x) const;
  Packed padded(const Packed& x) const;

  Padding padding_;
  ops::Conv1d conv_;  // It pads with zeros by itself, which spares a copy.
  ops::Activate elu_;
};

/// The transposed convolution of a decoder's stage, trimmed so that `length` rows give length * stride.
ops::TransposedConv read_upsampling(const Weights& weights, const Settings& settings, int64_t stride);

/// A stage's residual units, and the ELU that always follows them.
class Units {
 public:
  Units(const Weights& stage, const Settings& settings);

  Packed operator()(Packed x) const;

  int64_t reach() const;

 private:
  struct Unit {
    Conv narrow;
    Conv widen;
    std::optional<Conv> shortcut;
  };

  std::vector<Unit> units_;
};

/// An encoder's input convolution and its stages.
LocalNetwork samples_to_frames(const Weights& weights, const Settings& settings);
/// A decoder's stages and its output convolution. Each output row holds the samples of one frame.
LocalNetwork frames_to_samples(const Weights& weights, const Settings& settings);

}  // namespace speechtok::seanet
