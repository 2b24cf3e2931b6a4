#include "engine/planner.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "engine/batch.h"
#include "ops/layer_trials.h"

namespace speechtok {
namespace {

/// The promise is 99% of the tokens. The rest of that 1% is a margin for other speakers and recordings.
constexpr double kTokenBudget = 0.007;
/// The count in the speech itself is rougher than that estimate, but it must show a margin too.
constexpr double kCountedBudget = 0.009;
/// Without a quantizer, this bounds the relative error of the features.
constexpr double kFeatureBudget = 0.01;
/// A plan that narrows less of the arithmetic gains too little speed to be worth any token.
constexpr double kLeastNarrowShare = 0.1;
/// How many mixes of layers are tried on all of the speech, besides all and none.
constexpr int kMostMixes = 3;

/// A loss as a multiple of what is allowed. It is infinite for a result that is not finite.
double share_of_budget(const Probe::Loss& loss, bool has_tokens) {
  if (std::isnan(loss.features)) return INFINITY;
  if (!has_tokens) return loss.features / kFeatureBudget;
  return std::max(loss.expected_tokens / kTokenBudget, loss.tokens / kCountedBudget);
}

/// A model whose layers can each be switched from their precision in `base` to a narrower one.
class Mixes {
 public:
  Mixes(const ModelLoader& load, const LayerPlans& base, LayerPlans alternatives, const ops::LayerTrials& survey,
        const Probe& probe, Model& model)
      : survey_(survey), probe_(probe), model_(model) {
    trials_->alternatives = std::move(alternatives);
    for (const auto& [name, layer] : trials_->alternatives) order_.push_back(name);
    model_ = {};  // The last one is freed first.
    model_ = load({.precision = Precision::kInt8, .plan = std::make_shared<PrecisionPlan>(base, trials_)});
  }

  /// How many of the layers are narrow, from the least harmful on, and what that loses.
  struct Mix {
    size_t narrow;
    Probe::Loss loss;
    double cost;  // As a share of the budget.
  };

  Mix with_none() { return measure(0); }
  Mix with_all() { return measure(order_.size()); }

  /// The errors of different layers are independent, so their squares add up. That predicts the mix that just meets the
  /// budget, between one that is known to be good and one that is known to be bad.
  Mix best_between(Mix good, Mix bad, const at::Tensor& short_cut) {
    const std::vector<double> harms = order_by_harm(short_cut);
    for (int tried = 0; tried < kMostMixes && good.narrow + 1 < bad.narrow; ++tried) {
      // It aims a little under the budget, so that a rough prediction is still good.
      const double room = (0.94 - good.cost * good.cost) / (bad.cost * bad.cost - good.cost * good.cost);
      const double wanted = harms[good.narrow] + room * (harms[bad.narrow] - harms[good.narrow]);
      size_t narrow = good.narrow;
      while (narrow + 1 < bad.narrow && harms[narrow + 1] <= wanted) ++narrow;
      if (narrow == good.narrow) break;
      const Mix mix = measure(narrow);
      (mix.cost <= 1 ? good : bad) = mix;
    }
    return good;
  }

  void add_to(LayerPlans& layers, const Mix& mix) const {
    for (size_t index = 0; index < mix.narrow; ++index) layers[order_[index]] = trials_->alternatives.at(order_[index]);
  }

 private:
  void narrow_only(size_t first, size_t end) {
    for (size_t index = 0; index < order_.size(); ++index) {
      trials_->layers[order_[index]].is_narrow = first <= index && index < end;
    }
  }

  Mix measure(size_t narrow) {
    narrow_only(0, narrow);
    const Probe::Loss loss = probe_.loss(model_);
    return {narrow, loss, share_of_budget(loss, model_.quantizer != nullptr)};
  }

  /// Narrows each layer alone, and puts first those that do the least harm for each product that they have. A second of
  /// speech is enough for that, since each feature of each frame tells of it. Returns the harm of the first 0, 1, ...
  std::vector<double> order_by_harm(const at::Tensor& cut) {
    const auto features = [&] { return compute_whole(model_, Task::kExtractFeatures, {cut}).front().frames; };
    narrow_only(0, 0);
    const auto base = features();
    std::map<std::string, double> harms;
    for (size_t index = 0; index < order_.size(); ++index) {
      narrow_only(index, index + 1);
      // A frame's chance of another token grows with the length of its error, and not with the square of that.
      const auto error = (features() - base).norm(2, {1}).mean().item<double>();
      harms[order_[index]] = std::isfinite(error) ? error * error : HUGE_VALF;
    }
    std::ranges::sort(order_, {}, [&](const std::string& name) {
      return std::pair(harms.at(name) / survey_.layers.at(name).products(), name);
    });
    std::vector<double> sums{0};
    for (const auto& name : order_) sums.push_back(sums.back() + harms.at(name));
    return sums;
  }

  const ops::LayerTrials& survey_;
  const Probe& probe_;
  Model& model_;
  std::shared_ptr<ops::LayerTrials> trials_ = std::make_shared<ops::LayerTrials>();
  std::vector<std::string> order_;
};

/// The layers that have run so far, and that would be quicker in `precision`.
LayerPlans layers_for(const ops::LayerTrials& survey, Precision precision) {
  LayerPlans layers;
  for (const auto& [name, trial] : survey.layers) {
    if (trial.products() == 0 || trial.narrowest < precision) continue;
    layers[name] = {precision, precision == Precision::kInt8 ? trial.channels().calibration() : std::vector<int8_t>()};
  }
  return layers;
}

LayerPlans only_among(LayerPlans layers, const LayerPlans& others) {
  std::erase_if(layers, [&](const auto& layer) { return !others.contains(layer.first); });
  return layers;
}

MeasuredPlan summary_of(LayerPlans layers, const Probe::Loss& loss, const ops::LayerTrials& survey) {
  const PrecisionPlan plan{std::move(layers)};
  std::map<Precision, double> products;
  double total = 1;
  for (const auto& [name, trial] : survey.layers) {
    products[plan.of(name).precision] += trial.products();
    total += trial.products();
  }
  return {plan.layers, /*is_good=*/true, loss, products[Precision::kInt8] / total, products[Precision::kInt16] / total};
}

}  // namespace

MeasuredPlan measure_plan(const ModelLoader& load, const Target& target, const SpeechReader& read_speech,
                          Model& model) {
  const auto survey = std::make_shared<ops::LayerTrials>();
  const bool on_gpu = target.device.is_cuda();
  model = load(on_gpu ? Target{} : Target{.plan = std::make_shared<PrecisionPlan>(LayerPlans{}, survey)});
  const EncoderTraits traits = model.encoder->traits();
  const auto cuts = Probe::utterances(read_speech(traits.sample_rate).span(), traits);
  if (cuts.empty()) return {};
  const auto short_cut = cuts.front().slice(0, -std::max<int64_t>(traits.min_samples, traits.sample_rate));
  // The features show no harm that a layer of the quantizer does, so only those of the encoder are tried one by one.
  compute_whole(model, Task::kExtractFeatures, {short_cut});
  const LayerPlans of_encoder = layers_for(*survey, Precision::kInt16);
  const Probe probe(model, cuts);
  if (on_gpu) {
    model = load(target);
    const Probe::Loss loss = probe.loss(model);
    return {.layers = {}, .is_good = share_of_budget(loss, model.quantizer != nullptr) <= 1, .loss = loss};
  }
  if (of_encoder.empty()) return {};

  // First the whole model is tried in 16 bits, and if that leaves room, some of its layers in 8.
  LayerPlans layers = layers_for(*survey, Precision::kInt16);
  layers[PrecisionPlan::kAttention] = {Precision::kInt16};
  const LayerPlans bytes = only_among(layers_for(*survey, Precision::kInt8), of_encoder);
  // A model with no layer for 8 bits still needs alternatives, or its layers would take the trial for the survey.
  std::optional<Mixes> mixes(std::in_place, load, layers, bytes.empty() ? of_encoder : bytes, *survey, probe, model);
  Mixes::Mix best = mixes->with_none();
  const Probe::Loss in_16_bits = best.loss;
  if (best.cost > 1) {
    layers.clear();
    mixes.emplace(load, layers, of_encoder, *survey, probe, model);
    best = {0, {}, 0};
  }
  const Mixes::Mix all = mixes->with_all();
  best = all.cost <= 1 ? all : mixes->best_between(best, all, short_cut);
  mixes->add_to(layers, best);
  const MeasuredPlan plan = summary_of(std::move(layers), best.loss, *survey);
  return plan.in_int8 + plan.in_int16 >= kLeastNarrowShare ? plan : MeasuredPlan{.layers = {}, .loss = in_16_bits};
}

}  // namespace speechtok
