#include "programs/writes.h"

#include <algorithm>
#include <numeric>

namespace speechtok::programs {
namespace {

std::vector<size_t> owners_of(const Graph& graph) {
  std::vector<size_t> owners(graph.slots);
  std::iota(owners.begin(), owners.end(), 0);
  const auto owner_of = [&](size_t slot) {
    while (owners[slot] != slot) slot = owners[slot] = owners[owners[slot]];
    return slot;
  };
  for (const Step& step : graph.steps) {
    if (step.shared_slots.empty()) continue;
    for (const auto& slots : {step.shared_slots, step.slots_made()}) {
      for (const size_t slot : slots) {
        const auto [first, second] = std::minmax({owner_of(slot), owner_of(step.shared_slots.front())});
        owners[second] = first;
      }
    }
  }
  for (size_t slot = 0; slot < owners.size(); ++slot) owners[slot] = owner_of(slot);
  return owners;
}

}  // namespace

Writes::Writes(const Graph& graph) : owners_(owners_of(graph)), changed_(graph.slots), changed_visibly_(graph.slots) {
  const auto last_use = last_uses(graph);
  // For each owner, the last use of any of its slots that have been made so far.
  std::vector<size_t> needed_until(graph.slots);
  needed_until[0] = last_use[0];
  for (size_t place = 0; place < graph.steps.size(); ++place) {
    for (const size_t slot : graph.steps[place].written_slots) {
      changed_[owners_[slot]] = true;
      if (needed_until[owners_[slot]] > place) changed_visibly_[owners_[slot]] = true;
    }
    for (const size_t slot : graph.steps[place].slots_made()) {
      needed_until[owners_[slot]] = std::max(needed_until[owners_[slot]], last_use[slot]);
    }
  }
}

std::vector<size_t> last_uses(const Graph& graph) {
  std::vector<size_t> last(graph.slots);
  for (size_t place = 0; place < graph.steps.size(); ++place) {
    for (const size_t slot : graph.steps[place].slots_made()) last.at(slot) = place;
    for (const size_t slot : graph.steps[place].slots_read()) last.at(slot) = place;
  }
  graph.result.for_each_slot([&](size_t slot) { last.at(slot) = graph.steps.size(); });
  return last;
}

}  // namespace speechtok::programs
