// A quantizer for each of several layers of an encoder, whose outputs lie side by side in a frame.

#include <ATen/ops/cat.h>

#include <algorithm>

#include "families/family.h"

namespace speechtok {
namespace {

class PerLayerQuantizer final : public Quantizer {
 public:
  PerLayerQuantizer(const ModelSpec& spec, const Target& target, int64_t input_width)
      : layer_width_(input_width / std::ssize(spec.parts)) {
    for (const ModelSpec& part : spec.parts) {
      const Quantizer& quantizer = *quantizers_.emplace_back(load_quantizer(part, target, layer_width_));
      if (quantizer.input_width() != layer_width_) {
        throw Failure("MODEL_MISMATCH", "The quantizer ", part.path, " takes frames of width ", quantizer.input_width(),
                      ", but each layer has width ", layer_width_, ". Use the encoder that it was trained on.");
      }
      if (quantizer.traits().reach.stride != quantizers_.front()->traits().reach.stride) {
        throw Failure("MODEL_MISMATCH", part.path, " and ", spec.parts.front().path,
                      " give tokens at different rates. Run their layers in separate jobs.");
      }
    }
  }

  QuantizerTraits traits() const override {
    QuantizerTraits all;
    for (const auto& quantizer : quantizers_) {
      const QuantizerTraits own = quantizer->traits();
      all.codebooks += own.codebooks;
      all.codebook_size = std::max(all.codebook_size, own.codebook_size);
      all.reach.stride = own.reach.stride;
      // If the reach of one is unknown, so is that of all.
      all.reach.context =
          all.reach.context && own.reach.context ? std::max(all.reach.context, own.reach.context) : std::nullopt;
    }
    return all;
  }

  int64_t input_width() const override { return std::ssize(quantizers_) * layer_width_; }

  Packed quantize(const Packed& frames) const override {
    const auto layers = frames.rows.split(layer_width_, /*dim=*/1);
    std::vector<at::Tensor> rows;
    Packed tokens;
    for (const auto& quantizer : quantizers_) {
      tokens = quantizer->quantize(frames.with(layers[rows.size()].contiguous()));
      rows.push_back(tokens.rows);
    }
    return tokens.with(at::cat(rows, /*dim=*/1));
  }

  /// The vectors lie side by side, as the features do.
  at::Tensor vectors(const at::Tensor& tokens) const override {
    std::vector<at::Tensor> layers;
    int64_t first = 0;
    for (const auto& quantizer : quantizers_) {
      const int64_t codebooks = quantizer->traits().codebooks;
      layers.push_back(quantizer->vectors(tokens.narrow(/*dim=*/1, first, codebooks).contiguous()));
      first += codebooks;
    }
    return at::cat(layers, /*dim=*/1);
  }

 private:
  int64_t layer_width_;
  std::vector<std::unique_ptr<Quantizer>> quantizers_;
};

std::unique_ptr<Quantizer> load_per_layer(const ModelSpec& spec, const Target& target, int64_t input_width) {
  return std::make_unique<PerLayerQuantizer>(spec, target, input_width);
}

}  // namespace

extern const Family kPerLayer{.name = "per-layer", .quantizer = load_per_layer};

}  // namespace speechtok
