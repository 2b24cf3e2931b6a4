#pragma once

#include <memory>

#include "core/weights.h"
#include "train/frames.h"

namespace speechtok::train {

/// What lib/tasks/train drives, a call at a time. That folder names the settings and the results.
class Trainer {
 public:
  virtual ~Trainer() = default;

  virtual NamedTensors step(const Settings& given) = 0;
  virtual NamedTensors state() const = 0;
  /// frames: [time, width], on the trainer's device. Returns `rebuilt`, of that shape, and `codes`, [codebooks,
  /// tokens].
  virtual NamedTensors reconstruct(const at::Tensor& frames) const = 0;
};

using Shapes = std::map<std::string, std::vector<int64_t>>;

std::unique_ptr<Trainer> kmeans_trainer(const Settings& settings, Frames& frames, c10::Device device);

/// start: the settings, and those tensors of the state that are not to begin as in the original.
/// shapes: of the network's parameters.
std::unique_ptr<Trainer> repcodec_trainer(const ModelSpec& start, const Shapes& shapes, Frames& frames,
                                          c10::Device device);

}  // namespace speechtok::train
