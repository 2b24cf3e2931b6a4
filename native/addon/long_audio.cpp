#include "addon/long_audio.h"

#include <c10/core/GradMode.h>

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "addon/background.h"
#include "audio/block_reader.h"
#include "audio/resampler.h"
#include "core/interrupt.h"
#include "engine/device.h"
#include "layers/silero_vad.h"

namespace speechtok::addon {
namespace {

using AudioReader = std::function<audio::Waveform(const audio::Wanted&)>;

/// What a pass over a whole recording finds.
struct Scan {
  int64_t length = 0;
  int sample_rate = 0;
  int64_t vad_length = 0;  // The length at the VAD's rate.
  Buffer<float> probabilities;
};

Scan scan(const AudioReader& read, audio::Wanted wanted, const std::optional<ModelSpec>& model,
          std::atomic<double>& seconds_done) {
  const c10::NoGradGuard no_gradients;
  prepare_compute_thread(/*threads=*/1);
  Scan found;
  std::optional<SileroVad> vad;
  std::optional<audio::Resampler> resampler;
  if (model) vad.emplace(Weights(*model, Target{c10::kCPU}));
  const auto listen = [&](std::span<const float> samples) {
    found.vad_length += std::ssize(samples);
    if (vad) vad->add(samples);
  };
  wanted.take_block = [&](const audio::Waveform& block) {
    if (vad && found.length == 0 && block.sample_rate != SileroVad::kSampleRate) {
      resampler.emplace(block.sample_rate, SileroVad::kSampleRate);
    }
    found.sample_rate = block.sample_rate;
    found.length += static_cast<int64_t>(block.samples.size());
    Buffer<float> resampled;
    if (resampler) resampler->add(block.samples.span(), resampled);
    listen(resampler ? resampled.span() : block.samples.span());
    seconds_done = static_cast<double>(found.length) / found.sample_rate;
  };
  wanted.take_block(read(wanted));
  Buffer<float> rest;
  if (resampler) resampler->flush(rest);
  listen(rest.span());
  if (vad) found.probabilities = vad->finish();
  return found;
}

Deferred defer(Scan given) {
  return [found = std::make_shared<Scan>(std::move(given))](Napi::Env env) {
    auto object = Napi::Object::New(env);
    object.Set("length", found->length);
    object.Set("sampleRate", found->sample_rate);
    object.Set("vadLength", found->vad_length);
    object.Set("probabilities", to_js(env, std::move(found->probabilities)));
    return object;
  };
}

struct Scanner {
  /// Only the main thread calls this.
  void stop() {
    stopped = true;
    if (thread.joinable()) thread.join();
  }

  std::atomic<bool> stopped = false;
  std::atomic<double> seconds_done = 0;
  std::thread thread;
};

}  // namespace

Napi::Value open_audio(const Napi::CallbackInfo& info) {
  const auto reader =
      std::make_shared<audio::BlockReader>(to_audio_reader(info[0]), to_wanted_audio(info[1].As<Napi::Object>()));
  const auto next = [reader](const Napi::CallbackInfo& call) {
    return Background::run(call.Env(), [reader]() -> Deferred {
      return [block = std::make_shared<std::optional<audio::Waveform>>(reader->next())](Napi::Env env) {
        auto& waveform = *block;
        return waveform ? to_js(env, std::move(*waveform)) : env.Undefined();
      };
    });
  };
  auto handle = Napi::Object::New(info.Env());
  handle.Set("next", Napi::Function::New(info.Env(), next));
  handle.Set("stop", Napi::Function::New(info.Env(), [reader](const Napi::CallbackInfo&) { reader->stop(); }));
  return handle;
}

Napi::Value scan_audio(const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  const auto scanner = std::make_shared<Scanner>();
  const auto promise = Napi::Promise::Deferred::New(env);
  const auto model = info[2].IsObject() ? std::optional(to_model_spec(info[2].ToObject())) : std::nullopt;
  const auto read = to_audio_reader(info[0]);
  const auto wanted = to_wanted_audio(info[1].As<Napi::Object>());
  // The finalizer also runs when a worker thread is torn down, so the scan never outlives the function it reports to.
  const auto channel =
      Napi::ThreadSafeFunction::New(env, Napi::Function(), "speechtok", /*maxQueueSize=*/0,
                                    /*initialThreadCount=*/1, [scanner](Napi::Env) { scanner->stop(); });
  const auto work = [own = scanner.get(), read, wanted, model, channel, promise] {
    Outcome<Deferred> outcome;
    try {
      const InterruptScope scope([own] { return own->stopped.load(); });
      outcome = defer(scan(read, wanted, model, own->seconds_done));
    } catch (...) {
      outcome = Error::current();
    }
    const auto settle = [promise, outcome](Napi::Env main, Napi::Function) {
      promise.Resolve(to_outcome(main, outcome));
    };
    // A refusal means that Node is tearing down and has taken our reference back.
    if (channel.NonBlockingCall(settle) == napi_ok) channel.Release();
  };
  try {
    scanner->thread = std::thread(work);
  } catch (...) {
    // An open channel would keep the process alive.
    channel.Release();
    throw;
  }
  auto handle = Napi::Object::New(env);
  handle.Set("outcome", promise.Promise());
  handle.Set("stop", Napi::Function::New(env, [scanner](const Napi::CallbackInfo&) { scanner->stop(); }));
  handle.Set("secondsDone", Napi::Function::New(env, [scanner](const Napi::CallbackInfo& call) {
               return Napi::Number::New(call.Env(), scanner->seconds_done);
             }));
  return handle;
}

Napi::Value open_resampler(const Napi::CallbackInfo& info) {
  const auto resampler =
      std::make_shared<audio::Resampler>(info[0].ToNumber().Int32Value(), info[1].ToNumber().Int32Value());
  return Napi::Function::New(info.Env(), [resampler](const Napi::CallbackInfo& call) {
    Buffer<float> ready;
    if (call[0].IsTypedArray()) {
      const auto samples = call[0].As<Napi::Float32Array>();
      resampler->add({samples.Data(), samples.ElementLength()}, ready);
    } else {
      resampler->flush(ready);
    }
    return to_js(call.Env(), std::move(ready));
  });
}

}  // namespace speechtok::addon
