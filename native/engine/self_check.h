#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "engine/model.h"
#include "engine/probe.h"

namespace speechtok {

struct SelfCheckOptions {
  /// The samples to try a model on. Without any, nothing is checked.
  std::vector<float> speech{};
  /// The identities of the cards on which this model has passed before, in the precision that is asked for.
  std::set<std::string> passed_cards{};
};

/// How a GPU came through the self-check.
struct Verdict {
  std::string device;
  std::string card;     // Its identity, or "" where the driver does not tell.
  std::string warning;  // Empty where the model runs as it was asked for.
};

/// Loads models, and accepts one on a GPU only if its results match the CPU's. Any thread may use it.
class SelfCheck {
 public:
  SelfCheck(ModelLoader load, SelfCheckOptions options, Precision asked_for)
      : load_(std::move(load)), options_(std::move(options)), asked_for_(asked_for) {}

  /// Where the tuned ops are wrong it gives the model on plain ones, and where fp16 overflows, in fp32. If nothing on
  /// that GPU is right, it throws DEVICE_UNAVAILABLE.
  Model load(const Target& target);

  /// One for each check that was run and did not fail.
  std::vector<Verdict> verdicts() const;

 private:
  struct Trial {
    Model model;
    std::string fault;  // Empty if it passed.
    bool overflowed = false;
  };

  Model load_checked(const Target& target, Verdict& verdict);
  Trial try_out(const Target& target);
  const Probe& probe_for(const Target& target);

  ModelLoader load_;
  SelfCheckOptions options_;
  Precision asked_for_;

  mutable std::mutex mutex_;
  std::map<c10::ScalarType, Probe> probes_;
  std::vector<Verdict> verdicts_;
};

}  // namespace speechtok
