#pragma once

#include <memory>

namespace speechtok {

/// What a model remembers of a recording from one piece of it to the next. Each layer with a memory derives its own.
/// A state never changes once it is made, so a batch that fails can be run again from the same states.
struct State {
  virtual ~State() = default;
};

/// Where a model stands in one recording.
struct Cursor {
  std::shared_ptr<const State> state;  // Null before the first piece.
  bool is_last = true;                 // Whether the coming piece ends the recording.

  /// A copy of the state, for the layer that made it to change. Before the first piece it is a new one.
  template <typename Own>
  Own copy() const {
    return state ? dynamic_cast<const Own&>(*state) : Own{};
  }

  template <typename Own>
  void advance_to(Own next) {
    state = std::make_shared<const Own>(std::move(next));
  }
};

}  // namespace speechtok
