#include <ATen/ops/scalar_tensor.h>

#include "ops/nearest_code.h"
#include "train/kmeans.h"
#include "train/trainer.h"

namespace speechtok::train {
namespace {

class KMeansTrainer final : public Trainer {
 public:
  KMeansTrainer(const Settings& settings, Frames& frames, c10::Device device)
      : kmeans_(frames,
                {.clusters = settings.integer("clusters"),
                 .rows = settings.integer("rows"),
                 .seed = static_cast<uint64_t>(settings.integer("seed")),
                 .most_passes = settings.integer("passes"),
                 .memory_bytes = settings.integer("memoryBytes")},
                device) {}

  NamedTensors step(const Settings& /*given*/) override {
    kmeans_.step();
    return {{"inertia", at::scalar_tensor(kmeans_.inertia())},
            {"rows", at::scalar_tensor(kmeans_.sample_rows())},
            {"counts", kmeans_.counts()},
            {"workingBytes", at::scalar_tensor(kmeans_.working_bytes())},
            {"done", at::scalar_tensor(kmeans_.done())}};
  }

  NamedTensors state() const override { return {{"centres", kmeans_.centres()}}; }

  NamedTensors reconstruct(const at::Tensor& frames) const override {
    const ops::NearestCode search({kmeans_.centres()}, {frames.device()});
    const auto codes = search(frames);
    return {{"rebuilt", search.look_up(codes)}, {"codes", codes.t()}};
  }

 private:
  KMeans kmeans_;
};

}  // namespace

std::unique_ptr<Trainer> kmeans_trainer(const Settings& settings, Frames& frames, c10::Device device) {
  return std::make_unique<KMeansTrainer>(settings, frames, device);
}

}  // namespace speechtok::train
