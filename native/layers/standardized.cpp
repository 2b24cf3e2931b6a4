#include "layers/standardized.h"

#include <utility>

#include "core/weights.h"

namespace speechtok {
namespace {

class Standardized final : public Encoder {
 public:
  Standardized(std::unique_ptr<Encoder> encoder, at::Tensor mean, at::Tensor deviation)
      : encoder_(std::move(encoder)), mean_(std::move(mean)), deviation_(std::move(deviation)) {}

  EncoderTraits traits() const override { return encoder_->traits(); }

  Packed encode(const Packed& pieces, std::span<Cursor> cursors) const override {
    const Packed frames = encoder_->encode(pieces, cursors);
    return frames.with((frames.rows - mean_).div_(deviation_));
  }

 private:
  std::unique_ptr<Encoder> encoder_;
  at::Tensor mean_;
  at::Tensor deviation_;
};

}  // namespace

std::unique_ptr<Encoder> with_statistics(std::unique_ptr<Encoder> encoder, const ModelSpec& statistics,
                                         const Target& target) {
  const Weights weights(statistics, target);
  const auto mean = weights.read("mean").flatten();
  const auto deviation = (weights.has("std") ? weights.read("std") : weights.read("var").sqrt()).flatten();
  const int64_t width = encoder->traits().width;
  if (mean.numel() != width) {
    throw Failure("MODEL_MISMATCH", statistics.path, " holds statistics of width ", mean.numel(),
                  ", but the encoder gives width ", width, ". Use those that were measured on this encoder and layer.");
  }
  if (!(deviation > 0).all().item<bool>()) {
    throw Failure("MODEL_INVALID", statistics.path,
                  " gives a dimension a spread of zero or less, which nothing can be divided by. ",
                  "Measure it again, or raise such values to a small positive one.");
  }
  return std::make_unique<Standardized>(std::move(encoder), mean, deviation);
}

}  // namespace speechtok
