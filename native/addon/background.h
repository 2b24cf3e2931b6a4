#pragma once

#include <napi.h>

#include <functional>
#include <utility>

#include "addon/convert.h"

namespace speechtok::addon {

/// Makes a JavaScript value on the main thread, from what another thread computed.
using Deferred = std::function<Napi::Value(Napi::Env)>;

/// Runs `make` and gives `{ value }`, or `{ error }` where JavaScript can't hold the value.
inline Napi::Value to_outcome(Napi::Env env, const Outcome<Deferred>& outcome) {
  auto object = Napi::Object::New(env);
  if (const auto* error = std::get_if<Error>(&outcome)) {
    object.Set("error", to_js(env, *error));
    return object;
  }
  try {
    object.Set("value", std::get<Deferred>(outcome)(env));
  } catch (const Napi::Error& error) {
    const std::string message = "The result does not fit in one array (" + error.Message() + "). Split the recording.";
    object.Set("error", to_js(env, Error{"AUDIO_TOO_LONG", message}));
  }
  return object;
}

/// One-off work on libuv's pool. Models run on the engine's threads instead.
class Background final : public Napi::AsyncWorker {
 public:
  /// Resolves to an outcome; never rejects.
  static Napi::Promise run(Napi::Env env, std::function<Deferred()> work) {
    auto* worker = new Background(env, std::move(work));  // It deletes itself when done.
    worker->Queue();
    return worker->promise_.Promise();
  }

 private:
  Background(Napi::Env env, std::function<Deferred()> work)
      : Napi::AsyncWorker(env), promise_(env), work_(std::move(work)) {}

  void Execute() override {
    try {
      outcome_ = work_();
    } catch (...) {
      outcome_ = Error::current();
    }
  }

  void OnOK() override { promise_.Resolve(to_outcome(Env(), outcome_)); }

  Napi::Promise::Deferred promise_;
  std::function<Deferred()> work_;
  Outcome<Deferred> outcome_;
};

}  // namespace speechtok::addon
