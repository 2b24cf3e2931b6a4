#pragma once

#include <napi.h>

#include <memory>

namespace speechtok::addon {

/// JavaScript's view of an Engine. Every outcome, loading included, goes to one callback with its request's number.
class EngineHandle : public Napi::ObjectWrap<EngineHandle> {
 public:
  static Napi::Function define(Napi::Env env);

  /// JavaScript arguments: (options, onOutcome). The outcome of loading is reported as request 0.
  explicit EngineHandle(const Napi::CallbackInfo& info);

 private:
  class Link;

  /// JavaScript arguments: (request number, task, source, { vectors, urgency, stream, isLast }).
  void submit(const Napi::CallbackInfo& info);
  /// JavaScript argument: the number of a stream that has ended or is given up.
  void forget_stream(const Napi::CallbackInfo& info);
  /// JavaScript argument: the request's number.
  void cancel(const Napi::CallbackInfo& info);
  /// The samples encoded so far, those of unfinished requests included.
  Napi::Value samples_done(const Napi::CallbackInfo& info);
  Napi::Value stage_seconds(const Napi::CallbackInfo& info);
  /// How the self-checks came out, once loading has been reported.
  Napi::Value verdicts(const Napi::CallbackInfo& info);
  Napi::Value measured_plan(const Napi::CallbackInfo& info);
  /// JavaScript argument: whether the process should stay alive to wait for outcomes.
  void keep_alive(const Napi::CallbackInfo& info);
  /// Shuts down in the background, and resolves when that is done.
  Napi::Value close(const Napi::CallbackInfo& info);
  /// Shuts down before it returns: at process exit, libtorch's globals must outlive the threads that use them.
  void close_now(const Napi::CallbackInfo& info);

  std::shared_ptr<Link> link_;
};

}  // namespace speechtok::addon
