#pragma once

// Residual vector quantizers: each codebook takes what the ones before it left of a frame.

#include <optional>
#include <vector>

#include "core/quantizer.h"
#include "core/weights.h"
#include "ops/nearest_code.h"

namespace speechtok {

/// The tensors `codebook.0`, `codebook.1` and so on, each [codes, width].
std::vector<at::Tensor> read_codebooks(const Weights& weights);

/// Scales each of [rows, width] to a length of 1.
at::Tensor unit_rows(const at::Tensor& rows);

/// Adds up the entries that codes name. codes: int32 [rows, codebooks], in which -1 adds nothing. Returns [rows,
/// width].
at::Tensor sum_of_entries(const std::vector<at::Tensor>& codebooks, const at::Tensor& codes);

/// Projects frames, then finds their nearest codes by Euclidean distance. With no projection, it is k-means.
class CodebookQuantizer : public Quantizer {
 public:
  CodebookQuantizer(std::vector<at::Tensor> codebooks, const Target& target) : search_(std::move(codebooks), target) {}
  explicit CodebookQuantizer(const Weights& weights) : CodebookQuantizer(read_codebooks(weights), weights.target()) {}

  QuantizerTraits traits() const override { return {search_.codebooks(), search_.codebook_size()}; }
  int64_t input_width() const override { return search_.width(); }
  Packed quantize(const Packed& frames) const final;
  at::Tensor vectors(const at::Tensor& tokens) const final { return search_.look_up(tokens); }

 protected:
  virtual Packed project(const Packed& frames) const { return frames; }

 private:
  ops::NearestCode search_;
};

/// Each stage projects the frame down to a few dimensions, takes the code with the greatest cosine there, and projects
/// that code back up. The weights are `stages.N.codebook`, `stages.N.narrow` and `stages.N.widen`.
class ProjectedQuantizer final : public Quantizer {
 public:
  /// strides: for each stage, the frames that it averages into one code, which it then repeats. Empty for 1 in all.
  explicit ProjectedQuantizer(const Weights& weights, std::vector<int64_t> strides = {});

  QuantizerTraits traits() const override;
  int64_t input_width() const override;
  Packed quantize(const Packed& frames) const override;
  /// A token of -1 adds nothing, not even the bias of its stage's projection.
  at::Tensor vectors(const at::Tensor& tokens) const override;

 private:
  struct ProjectedStage {
    explicit ProjectedStage(const Weights& weights);
    /// codes: [rows, 1]. Returns [rows, width], from the codes as they are stored: only the search normalises them.
    at::Tensor look_up(const at::Tensor& codes) const;

    // Both projections are absent where the codes are as wide as the frames.
    std::optional<ops::Linear> narrow;
    std::optional<ops::Linear> widen;
    at::Tensor codebook;
    ops::NearestCode search;
  };

  std::vector<ProjectedStage> stages_;
  std::vector<int64_t> strides_;
  int64_t group_ = 1;  // The fewest frames that are whole strides in every stage.
};

}  // namespace speechtok
