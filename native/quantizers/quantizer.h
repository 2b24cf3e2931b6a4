#pragma once

#include <cstdint>
#include <memory>

#include "core/context_stream.h"
#include "core/packed.h"
#include "core/profile.h"
#include "core/spec.h"
#include "core/target.h"
#include "core/weights.h"
#include "ops/nearest_code.h"

namespace speechtok {

struct QuantizerTraits {
  int64_t codebooks = 0;
  int64_t codebook_size = 0;
  Reach reach{};  // In frames.
};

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

/// Projects frames, then finds their nearest codes. With no projection, it is k-means.
class CodebookQuantizer : public Quantizer {
 public:
  CodebookQuantizer(std::vector<at::Tensor> codebooks, const Target& target) : search_(std::move(codebooks), target) {}

  QuantizerTraits traits() const override { return {search_.codebooks(), search_.codebook_size()}; }
  int64_t input_width() const override { return search_.width(); }

  Packed quantize(const Packed& frames) const final {
    const Packed projected = [&] {
      const Stage stage("quantizer network");
      return project(frames);
    }();
    return projected.with(search_(projected.rows));
  }

  at::Tensor vectors(const at::Tensor& tokens) const final { return search_.look_up(tokens); }

 protected:
  virtual Packed project(const Packed& frames) const { return frames; }

 private:
  ops::NearestCode search_;
};

inline std::vector<at::Tensor> read_codebooks(const Weights& weights) {
  std::vector<at::Tensor> codebooks;
  const auto next = [&] { return "codebook." + std::to_string(codebooks.size()); };
  while (weights.has(next())) codebooks.push_back(weights.read(next()));
  return codebooks;
}

std::unique_ptr<Quantizer> load_repcodec(const ModelSpec& spec, const Target& target);
std::unique_ptr<Quantizer> load_semantic_codec(const ModelSpec& spec, const Target& target);
/// An export does not say what width it takes, so it is tried on frames of `input_width`.
std::unique_ptr<Quantizer> load_torchscript_quantizer(const ModelSpec& spec, const Target& target, int64_t input_width);

}  // namespace speechtok
