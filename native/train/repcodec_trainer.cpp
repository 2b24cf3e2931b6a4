#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/l1_loss.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/stack.h>

#include <limits>

#include "layers/repcodec_network.h"
#include "train/adam.h"
#include "train/kmeans.h"
#include "train/moving_codebook.h"
#include "train/trainer.h"

namespace speechtok::train {
namespace {

constexpr int64_t kStartPasses = 10;

at::Generator generator_for(const Settings& settings) {
  return at::detail::createCPUGenerator(settings.integer("seed"));
}

/// Parameters that `start` lacks are initialised at random, as PyTorch does for a convolution.
NamedTensors first_parameters(const Shapes& shapes, const Weights& start, const at::Generator& random) {
  NamedTensors parameters;
  for (const auto& [name, shape] : shapes) {
    const auto& filters = shapes.at(name.substr(0, name.rfind('.')) + ".weight");
    const double bound = 1 / std::sqrt(filters.at(1) * filters.at(2));
    const auto values = start.has(name) ? start.read(name) : at::empty(shape).uniform_(-bound, bound, random);
    parameters[name] = values.to(start.target().device).requires_grad_();
  }
  return parameters;
}

struct Forward {
  at::Tensor rebuilt;
  at::Tensor commitment;
  std::vector<at::Tensor> inputs;  // Of each codebook, detached.
  std::vector<at::Tensor> winners;
};

class RepCodecTrainer final : public Trainer {
 public:
  RepCodecTrainer(const ModelSpec& spec, const Shapes& shapes, Frames& frames, c10::Device device)
      : settings_(spec.settings),
        frames_(&frames),
        device_(device),
        random_(generator_for(settings_)),
        parameters_(first_parameters(shapes, Weights(spec, {device}), random_)),
        adam_(parameters_, settings_, Weights(spec, {device})) {
    const Weights start(spec, {device});
    const std::vector shape{settings_.integer("codes"), shapes.at("projector.weight").at(0)};
    for (int64_t stage = 0; stage < settings_.integer("codebooks"); ++stage) {
      const auto read_or = [&](const std::string& kind, const at::Tensor& otherwise) {
        const std::string name = kind + "." + std::to_string(stage);
        return start.has(name) ? start.read(name) : otherwise;
      };
      const auto codes = read_or("codebook", at::randn(shape, random_).to(device));
      codebooks_.push_back({codes, read_or("counts", codes.new_zeros({shape[0]})), read_or("sums", codes)});
    }
  }

  NamedTensors step(const Settings& given) override {
    random_ = generator_for(given);
    if (!given.integers("startCrops").empty()) start_from_kmeans(given);
    const Packed batch = read_crops(given.integers("crops"));
    const Forward result = forward(batch);
    const auto error = settings_.flag("absoluteError") ? at::l1_loss(result.rebuilt, batch.rows)
                                                       : at::mse_loss(result.rebuilt, batch.rows);
    const auto loss =
        error * settings_.number("reconstructionWeight") + result.commitment * settings_.number("commitmentWeight");
    for (const auto& [name, parameter] : parameters_) parameter.mutable_grad().reset();
    loss.backward();

    const at::NoGradGuard no_gradients;
    clip_gradients();
    adam_.step(parameters_, given.number("number"), given.number("rate"));
    std::vector<at::Tensor> counts;
    for (size_t stage = 0; stage < codebooks_.size(); ++stage) {
      counts.push_back(codebooks_[stage].learn(result.inputs[stage], result.winners[stage]));
      if (settings_.flag("revive")) codebooks_[stage].revive(result.inputs[stage], random_);
    }
    return {{"loss", loss.detach()},
            {"reconstruction", error.detach()},
            {"commitment", result.commitment.detach()},
            {"counts", at::stack(counts)}};
  }

  NamedTensors state() const override {
    NamedTensors state = adam_.moments();
    for (const auto& [name, parameter] : parameters_) state[name] = parameter.detach();
    for (size_t stage = 0; stage < codebooks_.size(); ++stage) {
      const std::string suffix = "." + std::to_string(stage);
      const auto& [codes, counts, sums] = codebooks_[stage];
      state.insert({{"codebook" + suffix, codes}, {"counts" + suffix, counts}, {"sums" + suffix, sums}});
    }
    return state;
  }

  NamedTensors reconstruct(const at::Tensor& frames) const override {
    const at::NoGradGuard no_gradients;
    const Forward result = forward(Packed::single(frames));
    return {{"rebuilt", result.rebuilt}, {"codes", at::stack(result.winners)}};
  }

 private:
  Packed read_crops(const std::vector<int64_t>& firsts) const {
    const int64_t length = settings_.integer("cropFrames");
    Packed batch{frames_->read(firsts, length).to(device_), {0}};
    while (batch.count() < firsts.size()) batch.offsets.push_back(batch.offsets.back() + length);
    return batch;
  }

  /// Layers are bound to them anew for each use, as a layer holds copies of parameters that each step moves.
  Weights weights() const { return {parameters_, {.device = device_, .tuned = false}}; }

  Forward forward(const Packed& frames) const {
    const Packed projected = repcodec::Encoder(weights(), settings_)(frames);
    Forward result{{}, projected.rows.new_zeros({}), {}, {}};
    auto remainder = projected.rows;
    auto quantized = remainder.new_zeros({});
    for (const auto& codebook : codebooks_) {
      result.inputs.push_back(remainder.detach());
      result.winners.push_back(codebook.nearest(result.inputs.back()));
      const auto codes = codebook.codes.index_select(0, result.winners.back());
      result.commitment = result.commitment + at::mse_loss(remainder, codes);
      // The gradient passes straight through. As in the original, none is then left for later codebooks.
      const auto passed = remainder + (codes - remainder).detach();
      quantized = quantized + passed;
      remainder = remainder - passed;
    }
    result.rebuilt = repcodec::Decoder(weights().scope("decoder"), settings_)(projected.with(quantized)).rows;
    return result;
  }

  void clip_gradients() {
    const double most = settings_.number("gradientNorm");
    if (most <= 0) return;
    std::vector<at::Tensor> norms;
    for (const auto& [name, parameter] : parameters_) norms.push_back(parameter.grad().norm());
    const auto factor = (most / (at::stack(norms).norm() + 1e-6)).clamp_max(1);
    for (const auto& [name, parameter] : parameters_) parameter.grad().mul_(factor);
  }

  /// Fits each codebook to what the encoder, as it now is, makes of `startCrops`.
  void start_from_kmeans(const Settings& given) {
    const at::NoGradGuard no_gradients;
    const repcodec::Encoder encoder(weights(), settings_);
    const auto& crops = given.integers("startCrops");
    std::vector<at::Tensor> parts(crops.size());
    std::ranges::transform(crops, parts.begin(), [&](int64_t first) { return encoder(read_crops({first})).rows; });
    auto remainder = at::cat(parts);
    const double batch_share = static_cast<double>(given.integers("crops").size()) / static_cast<double>(crops.size());
    for (auto& codebook : codebooks_) {
      HeldFrames held(remainder);
      KMeans kmeans(held,
                    {.clusters = codebook.codes.size(0),
                     .rows = remainder.size(0),
                     .seed = static_cast<uint64_t>(given.integer("seed")),
                     .most_passes = kStartPasses,
                     .memory_bytes = std::numeric_limits<int64_t>::max()},
                    device_);
      while (!kmeans.done()) kmeans.step();
      codebook.codes = kmeans.centres();
      codebook.counts = kmeans.counts().to(c10::kFloat) * batch_share;
      codebook.sums = codebook.codes * codebook.counts.unsqueeze(1);
      remainder = remainder - codebook.codes.index_select(0, codebook.nearest(remainder));
    }
  }

  Settings settings_;
  Frames* frames_;
  c10::Device device_;
  at::Generator random_;  // Seeded at each step, so that a checkpoint need not hold it.
  NamedTensors parameters_;
  Adam adam_;
  std::vector<MovingCodebook> codebooks_;
};

}  // namespace

std::unique_ptr<Trainer> repcodec_trainer(const ModelSpec& start, const Shapes& shapes, Frames& frames,
                                          c10::Device device) {
  return std::make_unique<RepCodecTrainer>(start, shapes, frames, device);
}

}  // namespace speechtok::train
