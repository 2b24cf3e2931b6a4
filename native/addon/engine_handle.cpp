#include "addon/engine_handle.h"

#include <unordered_map>
#include <utility>

#include "addon/background.h"
#include "addon/plan_conversion.h"
#include "engine/device.h"
#include "engine/engine.h"

namespace speechtok::addon {
namespace {

EngineOptions to_engine_options(const Napi::Object& given) {
  EngineOptions options;
  const auto devices = given.Get("devices").As<Napi::Array>();
  for (uint32_t index = 0; index < devices.Length(); ++index) options.devices.push_back(devices.Get(index).ToString());
  options.threads = given.Get("threads").ToNumber().Int32Value();
  options.gpu_visible = given.Get("gpuVisible").ToBoolean();
  options.profiled = given.Get("profiled").ToBoolean();
  options.chunking.max_chunk = given.Get("maxChunk").ToNumber().Int64Value();
  if (const auto overlap = given.Get("chunkOverlap"); overlap.IsNumber())
    options.chunking.overlap_seconds = overlap.ToNumber().DoubleValue();
  const auto optional_part = [&](const char* name) {
    return given.Get(name).IsObject() ? std::optional(to_model_spec(given.Get(name).ToObject())) : std::nullopt;
  };
  ModelParts parts{to_model_spec(given.Get("encoder").ToObject()), optional_part("stats"), optional_part("quantizer"),
                   optional_part("decoder")};
  options.load = loader_of(std::move(parts));
  options.precision = precision_named(given.Get("precision").ToString());
  if (const auto layers = given.Get("narrowLayers"); layers.IsObject()) options.plan = to_plan(layers.ToObject());
  options.tuned = !given.Get("plain").ToBoolean();
  if (const auto self_check = given.Get("selfCheck"); self_check.IsObject()) {
    const auto speech = self_check.ToObject().Get("speech").As<Napi::Float32Array>();
    options.self_check.speech.assign(speech.Data(), speech.Data() + speech.ElementLength());
    for_each_property(self_check.ToObject().Get("passedCards"), [&](const std::string& /*index*/, Napi::Value card) {
      options.self_check.passed_cards.insert(card.ToString());
    });
  }
  return options;
}

/// Makes the loading of the model measure a plan, so that it runs on an engine's thread and stops as other work does.
void measure_while_loading(EngineOptions& options, const Napi::Value& speech, MeasuredPlan& measured) {
  const auto read = [reader = to_audio_reader(speech)](int rate) { return reader({.sample_rate = rate}).samples; };
  options.load = [load = std::move(options.load), read, &measured](const Target& target) {
    Model model;
    measured = measure_plan(load, target, read, model);
    return model;
  };
}

Request to_request(const std::string& task, const Napi::Value& source, const Napi::Object& how) {
  Request request;
  request.with_vectors = how.Get("vectors").ToBoolean();
  const std::string urgency = how.Get("urgency").ToString();
  request.urgency = urgency == "live" ? Urgency::kLive : urgency == "short" ? Urgency::kShort : Urgency::kBulk;
  const bool is_piece = how.Get("stream").IsNumber();
  request.is_last = !is_piece || how.Get("isLast").ToBoolean();
  request.task = task == "decode"     ? Task::kDecode
                 : task == "quantize" ? Task::kQuantize
                 : task == "features" ? Task::kExtractFeatures
                                      : Task::kTokenize;
  if (is_piece || request.task == Task::kQuantize || request.task == Task::kDecode) {
    const auto values = std::make_shared<Buffer<float>>(to_buffer(source.As<Napi::Float32Array>()));
    request.read = [values](int /*sample_rate*/) { return std::move(*values); };
  } else {
    request.read = [read = to_audio_reader(source)](int sample_rate) {
      return read({.sample_rate = sample_rate}).samples;
    };
  }
  return request;
}

Deferred defer(const ModelTraits& traits, const Chunking& chunking) {
  return [traits, chunking](Napi::Env env) {
    auto object = Napi::Object::New(env);
    object.Set("sampleRate", traits.decoder ? traits.decoder->sample_rate : traits.encoder.sample_rate);
    object.Set("hop", traits.encoder.hop);
    object.Set("width", traits.encoder.width);
    const QuantizerTraits quantizer = traits.quantizer.value_or(QuantizerTraits{});
    object.Set("codebooks", quantizer.codebooks);
    object.Set("codebookSize", quantizer.codebook_size);
    object.Set("stride", quantizer.reach.stride);
    object.Set("pieceSamples", piece_samples(traits.encoder, chunking));
    object.Set("runsLive", traits.encoder.piece_frames && !traits.encoder.prepare && quantizer.reach.context);
    if (!quantizer.strides.empty()) {
      auto strides = Napi::Array::New(env);
      for (const int64_t stride : quantizer.strides) strides.Set(strides.Length(), stride);
      object.Set("strides", strides);
    }
    return object;
  };
}

Deferred defer(Result given, const Chunking& /*chunking*/) {
  return [result = std::make_shared<Result>(std::move(given))](Napi::Env env) {
    auto object = Napi::Object::New(env);
    object.Set("data", std::visit([&](auto& values) { return to_js(env, std::move(values)); }, result->values));
    object.Set("rows", result->rows);
    object.Set("columns", result->columns);
    object.Set("samples", result->samples);
    if (result->vectors.size() > 0) object.Set("vectors", to_js(env, std::move(result->vectors)));
    return object;
  };
}

}  // namespace

/// Owns the engine and the thread-safe function that its threads report through. That function's finalizer, which
/// also runs when a worker thread is torn down, shuts the engine down, so nothing can report to a function that is
/// gone.
class EngineHandle::Link {
 public:
  static std::shared_ptr<Link> open(const Napi::Object& options, const Napi::Function& on_outcome) {
    auto link = std::make_shared<Link>();
    auto engine_options = to_engine_options(options);
    link->chunking_ = engine_options.chunking;
    if (const auto speech = options.Get("measureOn"); speech.IsString()) {
      measure_while_loading(engine_options, speech, link->measured_);
    }
    link->channel_ = Napi::ThreadSafeFunction::New(options.Env(), on_outcome, "speechtok", /*maxQueueSize=*/0,
                                                   /*initialThreadCount=*/1, [link](Napi::Env /*env*/) {
                                                     link->channel_open_ = false;
                                                     link->shut_down();
                                                   });
    try {
      link->engine_ = std::make_unique<Engine>(std::move(engine_options), link->reporter<ModelTraits>(0));
    } catch (...) {
      // An open channel would keep the process alive.
      link->close_channel();
      throw;
    }
    return link;
  }

  void submit(int64_t number, Request request) {
    request.reply = reporter<Result>(number);
    request.advanced = [this](int64_t samples) { samples_done_ += samples; };
    cancel_flags_[number] = request.cancelled;
    engine_->submit(std::move(request));
  }

  std::shared_ptr<Stream> stream(int64_t number) {
    auto& stream = streams_[number];
    if (!stream) stream = std::make_shared<Stream>();
    return stream;
  }

  void forget_stream(int64_t number) { streams_.erase(number); }

  void cancel(int64_t number) {
    if (const auto found = cancel_flags_.find(number); found != cancel_flags_.end()) *found->second = true;
  }

  int64_t samples_done() const { return samples_done_; }
  const Profile& profile() const { return engine_->profile(); }
  const std::vector<Verdict>& verdicts() const { return engine_->verdicts(); }
  const MeasuredPlan& measured() const { return measured_; }

  void keep_alive(Napi::Env env, bool alive) const {
    if (!channel_open_) return;
    alive ? channel_.Ref(env) : channel_.Unref(env);
  }

  /// The one method that any thread may call.
  void shut_down() {
    if (engine_) engine_->shut_down();
  }

  void close_channel() {
    streams_.clear();
    if (std::exchange(channel_open_, false)) channel_.Release();
  }

 private:
  template <typename Value>
  std::function<void(Outcome<Value>)> reporter(int64_t number) {
    return [this, number](Outcome<Value> outcome) {
      // Engine thread: no JavaScript value may be touched here.
      Outcome<Deferred> deferred;
      if (auto* value = std::get_if<Value>(&outcome)) {
        deferred = defer(std::move(*value), chunking_);
      } else {
        deferred = std::get<Error>(outcome);
      }
      const std::scoped_lock lock(sending_);
      if (channel_closing_) return;
      // A refusal means that Node is tearing down and has taken our reference back: calling again is not allowed.
      channel_closing_ =
          napi_ok != channel_.NonBlockingCall([this, number, deferred](Napi::Env env, Napi::Function on_outcome) {
            cancel_flags_.erase(number);
            on_outcome.Call({Napi::Number::New(env, static_cast<double>(number)), to_outcome(env, deferred)});
          });
    };
  }

  Napi::ThreadSafeFunction channel_;
  bool channel_open_ = true;
  std::atomic<int64_t> samples_done_ = 0;
  std::mutex sending_;
  bool channel_closing_ = false;
  std::unordered_map<int64_t, std::shared_ptr<std::atomic<bool>>> cancel_flags_;
  std::unordered_map<int64_t, std::shared_ptr<Stream>> streams_;
  Chunking chunking_;
  MeasuredPlan measured_;
  std::unique_ptr<Engine> engine_;
};

Napi::Function EngineHandle::define(Napi::Env env) {
  return DefineClass(
      env, "Engine",
      {InstanceMethod<&EngineHandle::submit>("submit"), InstanceMethod<&EngineHandle::cancel>("cancel"),
       InstanceMethod<&EngineHandle::forget_stream>("forgetStream"),
       InstanceMethod<&EngineHandle::samples_done>("samplesDone"),
       InstanceMethod<&EngineHandle::stage_seconds>("stageSeconds"),
       InstanceMethod<&EngineHandle::verdicts>("verdicts"),
       InstanceMethod<&EngineHandle::measured_plan>("measuredPlan"),
       InstanceMethod<&EngineHandle::keep_alive>("keepAlive"), InstanceMethod<&EngineHandle::close>("close"),
       InstanceMethod<&EngineHandle::close_now>("closeNow")});
}

EngineHandle::EngineHandle(const Napi::CallbackInfo& info)
    : Napi::ObjectWrap<EngineHandle>(info), link_(Link::open(info[0].ToObject(), info[1].As<Napi::Function>())) {}

void EngineHandle::submit(const Napi::CallbackInfo& info) {
  const auto how = info[3].ToObject();
  Request request = to_request(info[1].ToString(), info[2], how);
  if (const auto stream = how.Get("stream"); stream.IsNumber())
    request.stream = link_->stream(stream.ToNumber().Int64Value());
  link_->submit(info[0].ToNumber().Int64Value(), std::move(request));
}

void EngineHandle::forget_stream(const Napi::CallbackInfo& info) {
  link_->forget_stream(info[0].ToNumber().Int64Value());
}

void EngineHandle::cancel(const Napi::CallbackInfo& info) {
  link_->cancel(info[0].ToNumber().Int64Value());
}

Napi::Value EngineHandle::samples_done(const Napi::CallbackInfo& info) {
  return Napi::Number::New(info.Env(), static_cast<double>(link_->samples_done()));
}

Napi::Value EngineHandle::stage_seconds(const Napi::CallbackInfo& info) {
  auto stages = Napi::Object::New(info.Env());
  for (const auto& [name, seconds] : link_->profile().seconds()) stages.Set(name, seconds);
  return stages;
}

Napi::Value EngineHandle::verdicts(const Napi::CallbackInfo& info) {
  auto all = Napi::Array::New(info.Env());
  for (const auto& [device, card, warning] : link_->verdicts()) {
    auto verdict = Napi::Object::New(info.Env());
    verdict.Set("device", device);
    verdict.Set("card", card);
    verdict.Set("warning", warning);
    all.Set(all.Length(), verdict);
  }
  return all;
}

Napi::Value EngineHandle::measured_plan(const Napi::CallbackInfo& info) {
  return to_js(info.Env(), link_->measured());
}

void EngineHandle::keep_alive(const Napi::CallbackInfo& info) {
  link_->keep_alive(info.Env(), info[0].ToBoolean());
}

Napi::Value EngineHandle::close(const Napi::CallbackInfo& info) {
  return Background::run(info.Env(), [link = link_]() -> Deferred {
    link->shut_down();
    return [link](Napi::Env env) {
      link->close_channel();
      return env.Undefined();
    };
  });
}

void EngineHandle::close_now(const Napi::CallbackInfo& /*info*/) {
  link_->shut_down();
}

}  // namespace speechtok::addon
