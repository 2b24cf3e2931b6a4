#pragma once

#include <napi.h>

#include <memory>

namespace speechtok::addon {

/// JavaScript's view of a Trainer, which is made at the first call. Calls must not overlap.
class TrainerHandle : public Napi::ObjectWrap<TrainerHandle> {
 public:
  static Napi::Function define(Napi::Env env);

  /// JavaScript argument: TrainerOptions, as in lib/engine/binding.ts.
  explicit TrainerHandle(const Napi::CallbackInfo& info);

 private:
  struct Work;

  /// (method, settings). Resolves to an outcome that holds `{ data, shape }` by name.
  Napi::Value call(const Napi::CallbackInfo& info);
  /// Stops the call that is under way, and frees everything before it returns.
  void close(const Napi::CallbackInfo& info);

  std::shared_ptr<Work> work_;
};

}  // namespace speechtok::addon
