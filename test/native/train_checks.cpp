// Training on each device. test/python has the comparisons with scikit-learn and PyTorch.

#include <ATen/ops/cdist.h>
#include <ATen/ops/randn.h>

#include "checks.h"
#include "core/packed.h"
#include "ops/nearest_code.h"
#include "train/kmeans.h"
#include "train/trainer.h"

namespace speechtok::check {
namespace {

/// Enough rows for the sample to grow, around centres that share a large offset.
void check_kmeans(c10::Device device) {
  constexpr int64_t kClusters = 7;
  constexpr int64_t kRowsEach = 1500;
  const auto rows = (at::randn({kClusters, 1, 300}) * 3 + 100) + at::randn({kClusters, kRowsEach, 300});
  train::HeldFrames frames(rows.flatten(0, 1));
  const auto fit = [&](int64_t memory_bytes) {
    train::KMeans kmeans(frames, {kClusters, kClusters * kRowsEach, /*seed=*/1, /*most_passes=*/20, memory_bytes},
                         device);
    while (!kmeans.done()) kmeans.step();
    TORCH_CHECK(std::abs(kmeans.inertia() - 300) < 3, "the inertia is ", kmeans.inertia());
    return kmeans.centres().cpu();
  };
  const auto centres = fit(0);
  const auto means = rows.mean(1);
  expect_close(centres.index_select(0, at::cdist(means, centres).argmin(1)), means, 1e-3);
  expect_close(fit(int64_t{1} << 40), centres, 0);
}

at::Tensor repcodec_losses(train::Frames& frames, c10::Device device) {
  ModelSpec start;
  for (const char* name : {"strides", "dilations", "decoderStrides", "decoderDilations"}) {
    start.settings.set(name, std::vector<int64_t>{});
  }
  for (const auto& [name, value] : std::map<std::string, double>{{"seed", 1},
                                                                 {"codes", 8},
                                                                 {"codebooks", 2},
                                                                 {"cropFrames", 40},
                                                                 {"beta1", 0.5},
                                                                 {"beta2", 0.9},
                                                                 {"epsilon", 1e-8},
                                                                 {"weightDecay", 0},
                                                                 {"decoupled", 0},
                                                                 {"absoluteError", 0},
                                                                 {"reconstructionWeight", 45},
                                                                 {"commitmentWeight", 1},
                                                                 {"gradientNorm", 10},
                                                                 {"revive", 1}}) {
    start.settings.set(name, value);
  }
  train::Shapes shapes;
  for (const std::string name : {"input", "projector", "decoder.input", "decoder.output"}) {
    shapes[name + ".weight"] = {16, 16, 3};
  }
  const auto trainer = train::repcodec_trainer(start, shapes, frames, device);
  std::vector<at::Tensor> losses;
  for (int number = 1; number <= 6; ++number) {
    Settings given;
    given.set("number", static_cast<double>(number));
    given.set("seed", static_cast<double>(number));
    given.set("rate", 3e-3);
    given.set("crops", std::vector<int64_t>{0, 50});
    given.set("startCrops", number == 1 ? std::vector<int64_t>{0, 30, 60} : std::vector<int64_t>{});
    losses.push_back(trainer->step(given).at("loss").cpu().unsqueeze(0));
  }
  return Packed::join(losses).rows;
}

void check_repcodec(c10::Device device) {
  train::HeldFrames frames(at::randn({100, 16}) + 1);
  const auto losses = repcodec_losses(frames, device);
  TORCH_CHECK(losses[-1].lt(losses[0] * 0.95).item<bool>(), "the loss does not fall: ", losses);
  expect_close(repcodec_losses(frames, device), losses, 0);
  expect_close(repcodec_losses(frames, c10::kCPU), losses, 0.5);
}

/// As a RepCodec is after a few steps.
void check_huge_unused_codes(c10::Device device) {
  const auto live = at::randn({20, 64}) * 0.01;
  const auto codebook = Packed::join({live, at::randn({80, 64}) * 1e5}).rows;
  const auto frames = at::randn({200, 64}) * 0.01;
  const auto expected = at::cdist(frames.to(c10::kDouble), live.to(c10::kDouble)).argmin(1, /*keepdim=*/true);
  expect_close(ops::NearestCode({codebook.to(device)}, {device})(frames.to(device)), expected, 0);
}

}  // namespace

void check_training(Checks& checks, c10::Device device) {
  checks.run(device.str() + ": k-means finds planted centres, in any memory", [&] { check_kmeans(device); });
  checks.run(device.str() + ": RepCodec learns, repeatably and as on the CPU", [&] { check_repcodec(device); });
  checks.run(device.str() + ": huge unused codes don't blur the search", [&] { check_huge_unused_codes(device); });
}

}  // namespace speechtok::check
