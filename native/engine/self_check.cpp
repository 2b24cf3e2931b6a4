#include "engine/self_check.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "core/gpu_driver.h"
#include "core/interrupt.h"
#include "engine/request.h"
#include "ops/memory_pool.h"

namespace speechtok {
namespace {

/// A model that is more sensitive than this magnifies every card's rounding, and its limit grows in step.
constexpr double kUsualSensitivity = 2e-6;
/// Features that are further off than this are wrong, whatever the model.
constexpr double kLargestLimit = 0.5;
/// Where near ties can't be told from faults, this lets 2% of the tokens differ in float32, which is two frames of a
/// cut.
constexpr double kTokensPerError = 400;

/// About ten times the relative error of a sound card. The limit for float32 also catches TF32.
double usual_limit(const Target& target) {
  if (target.plain_type() == c10::kBFloat16) return 5e-2;
  return target.plain_type() == c10::kHalf ? 5e-3 : 5e-5;
}

Probe probe_of(const Model& reference, std::span<const float> speech, double tie_margin) {
  Probe probe(reference, Probe::two_cuts(speech, reference.encoder->traits()));
  probe.find_ties(reference, tie_margin);
  return probe;
}

}  // namespace

Model SelfCheck::load(const Target& target) {
  if (!target.device.is_cuda() || options_.speech.empty()) return load_(target);
  const Gpu* gpu = find_gpu(target.device);
  Verdict verdict{target.device.str(), gpu == nullptr ? "" : gpu->identity, ""};
  if (target.precision == asked_for_ && options_.passed_cards.contains(verdict.card)) return load_(target);
  Model model = load_checked(target, verdict);
  const std::scoped_lock lock(mutex_);
  if (target.precision == asked_for_) verdicts_.push_back(verdict);
  return model;
}

std::vector<Verdict> SelfCheck::verdicts() const {
  const std::scoped_lock lock(mutex_);
  return verdicts_;
}

Model SelfCheck::load_checked(const Target& target, Verdict& verdict) {
  Trial tuned = try_out(target);
  if (tuned.fault.empty()) return std::move(tuned.model);
  Trial plain = try_out({target.device, target.precision, /*tuned=*/false});
  if (plain.fault.empty()) {
    verdict.warning = c10::str("The tuned ops failed their self-check on ", verdict.device, ": ", tuned.fault,
                               ". The plain ops passed it, so they are used, which is slower.");
    return std::move(plain.model);
  }
  if (plain.overflowed && target.precision == Precision::kFp16) {
    verdict.warning =
        c10::str("This model overflows in fp16 on ordinary speech, so ", verdict.device, " runs it in fp32.");
    return load_checked(target.in_float32(), verdict);
  }
  const char* other_precision = target.precision == Precision::kFp32 ? "" : "--precision fp32, or ";
  throw Failure("DEVICE_UNAVAILABLE", "The device ", verdict.device,
                " failed its self-check against the CPU: ", plain.fault, ". Try ", other_precision,
                "another GPU, driver or libtorch, or pass --device cpu.");
}

SelfCheck::Trial SelfCheck::try_out(const Target& target) {
  const Probe& probe = probe_for(target);
  const double growth =
      probe.compares_tokens() ? kTokensPerError : std::max(1.0, probe.sensitivity() / kUsualSensitivity);
  const double limit = std::min(usual_limit(target) * growth, kLargestLimit);
  try {
    Model model = load_(target);
    const auto [error, firm_tokens] = probe.measure(model, model.traits().batch_frames(/*threads=*/1));
    if (std::isnan(error)) return {{}, "it gives NaN or infinity", /*overflowed=*/true};
    if (error > limit) {
      return {{},
              c10::str(std::setprecision(2),
                       probe.compares_tokens() ? "the share of its tokens that differ is " : "its features are off by ",
                       error, ", where ", limit, " is allowed")};
    }
    if (firm_tokens > 0) return {{}, c10::str(firm_tokens, " of its tokens differ, and not by near ties")};
    return {std::move(model), ""};
  } catch (...) {
    const Error error = Error::current();
    if (error.code == "OUT_OF_MEMORY" || InterruptScope::interrupted()) throw;
    return {{}, error.message.substr(0, error.message.find_last_not_of(". \n", error.message.find('\n')) + 1)};
  }
}

// The other replicas wait meanwhile, since they need the same probe.
const Probe& SelfCheck::probe_for(const Target& target) {
  const std::scoped_lock lock(mutex_);
  if (!probes_.contains(target.plain_type())) {
    probes_.emplace(target.plain_type(), probe_of(load_({}), options_.speech, usual_limit(target)));
    ops::drain_memory_pool();
  }
  return probes_.at(target.plain_type());
}

}  // namespace speechtok
