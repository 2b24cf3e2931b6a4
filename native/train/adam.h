#pragma once

#include <cmath>

#include "core/weights.h"

namespace speechtok::train {

/// PyTorch's Adam and AdamW. libtorch's own optimiser can't take its state from a RepCodec checkpoint.
class Adam {
 public:
  /// start: any of `mean.NAME` and `square.NAME`.
  Adam(const NamedTensors& parameters, const Settings& settings, const Weights& start)
      : beta1_(settings.number("beta1")),
        beta2_(settings.number("beta2")),
        epsilon_(settings.number("epsilon")),
        weight_decay_(settings.number("weightDecay")),
        decoupled_(settings.flag("decoupled")) {
    for (const auto& [name, parameter] : parameters) {
      for (const std::string& key : {"mean." + name, "square." + name}) {
        moments_[key] = start.has(key) ? start.read(key) : parameter.new_zeros(parameter.sizes());
      }
    }
  }

  /// number: of this step, from 1. Gradients must be off.
  void step(const NamedTensors& parameters, double number, double rate) {
    for (const auto& [name, parameter] : parameters) {
      auto gradient = parameter.grad();
      if (decoupled_) {
        parameter.mul_(1 - rate * weight_decay_);
      } else if (weight_decay_ != 0) {
        gradient = gradient.add(parameter, weight_decay_);
      }
      const auto& mean = moments_.at("mean." + name).lerp_(gradient, 1 - beta1_);
      const auto& square = moments_.at("square." + name).mul_(beta2_).addcmul_(gradient, gradient, 1 - beta2_);
      const auto spread = square.sqrt().div_(std::sqrt(1 - std::pow(beta2_, number))).add_(epsilon_);
      parameter.addcdiv_(mean, spread, -rate / (1 - std::pow(beta1_, number)));
    }
  }

  const NamedTensors& moments() const { return moments_; }

 private:
  double beta1_;
  double beta2_;
  double epsilon_;
  double weight_decay_;
  bool decoupled_;
  NamedTensors moments_;
};

}  // namespace speechtok::train
