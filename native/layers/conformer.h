#pragma once

#include <memory>

#include "core/packed.h"
#include "core/weights.h"
#include "layers/filterbank.h"

namespace speechtok {

/// The network of w2v-BERT 2.0: a conformer on pairs of filterbank frames.
class Conformer {
 public:
  static constexpr int64_t kRowValues = 2 * filterbank::Kaldi::kBands;

  Conformer(const Weights& weights, const Settings& settings);

  /// clips: filterbank frames, flat. Returns [time, width()] per segment, with a frame for each pair.
  Packed operator()(const Packed& clips) const;
  int64_t width() const;

 private:
  struct Layers;
  std::shared_ptr<const Layers> layers_;
};

}  // namespace speechtok
