#pragma once

#include <future>
#include <vector>

#include "engine/engine.h"

namespace speechtok::check {

/// An engine that takes and gives tensors, and waits for them.
class Session {
 public:
  explicit Session(EngineOptions options);

  std::future<Outcome<Result>> submit(Task task, const at::Tensor& input);
  /// Submits all the inputs at once, so that they are batched. Throws if any fails.
  std::vector<at::Tensor> run(Task task, const std::vector<at::Tensor>& inputs);
  /// Throws if a GPU failed its self-check, and so runs another path than the one under test.
  void expect_no_fallback() const;

 private:
  std::promise<Outcome<ModelTraits>> loaded_;
  Engine engine_;
};

/// What an encoder's `prepare` makes of a clip, flat.
at::Tensor prepared(const at::Tensor& clip, const std::function<void(Buffer<float>&)>& prepare);

/// Throws if the outcome is an error.
at::Tensor to_tensor(Outcome<Result> outcome);

}  // namespace speechtok::check
