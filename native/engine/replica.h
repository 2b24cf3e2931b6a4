#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "engine/model.h"

namespace speechtok {

/// One device's copy of the model. Its lanes take turns to launch work on it.
class Replica {
 public:
  Replica(Model model, std::function<Model()> load_in_float32)
      : model_(std::move(model)), load_in_float32_(std::move(load_in_float32)) {}

  const Model& model() const { return model_; }

  /// For the clips that overflow in fp16. Few models ever need it, so it is loaded on first use. Call it in a turn.
  const Model& model_in_float32() {
    if (!in_float32_) in_float32_ = load_in_float32_();
    return *in_float32_;
  }

  std::unique_lock<std::mutex> take_turn() { return std::unique_lock(turn_); }

 private:
  Model model_;
  std::function<Model()> load_in_float32_;
  std::optional<Model> in_float32_;
  std::mutex turn_;
};

}  // namespace speechtok
