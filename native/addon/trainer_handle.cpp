#include "addon/trainer_handle.h"

#include <atomic>
#include <mutex>

#include "addon/background.h"
#include "core/interrupt.h"
#include "engine/device.h"
#include "train/trainer.h"

namespace speechtok::addon {
namespace {

std::unique_ptr<train::Frames> to_frames(const Napi::Object& given) {
  const auto names = given.Get("files").As<Napi::Array>();
  std::vector<std::string> files(names.Length());
  for (uint32_t index = 0; index < files.size(); ++index) files[index] = names.Get(index).ToString();
  const auto numbers = to_integers(given.Get("stretches"));
  std::vector<train::FileFrames::Stretch> stretches;
  for (size_t first = 0; first + 2 < numbers.size(); first += 3) {
    stretches.push_back({static_cast<size_t>(numbers[first]), numbers[first + 1], numbers[first + 2]});
  }
  return std::make_unique<train::FileFrames>(files, stretches, given.Get("width").ToNumber().Int64Value());
}

Deferred defer_tensors(NamedTensors tensors) {
  for (auto& [name, tensor] : tensors) tensor = tensor.to(c10::Device(c10::kCPU), c10::kFloat).contiguous();
  return [tensors = std::move(tensors)](Napi::Env env) {
    auto all = Napi::Object::New(env);
    for (const auto& [name, tensor] : tensors) {
      auto shape = Napi::Array::New(env);
      for (const int64_t size : tensor.sizes()) shape.Set(shape.Length(), size);
      auto object = Napi::Object::New(env);
      object.Set("data", to_js(env, Buffer<float>(std::span(tensor.const_data_ptr<float>(), tensor.numel()))));
      object.Set("shape", shape);
      all.Set(name, object);
    }
    return all;
  };
}

}  // namespace

struct TrainerHandle::Work {
  bool clusters = false;  // Whether it fits centres to the frames. Otherwise it trains a network on them.
  ModelSpec start;
  train::Shapes shapes;
  std::string device;
  int threads = 1;
  std::unique_ptr<train::Frames> frames;
  std::unique_ptr<train::Trainer> trainer;
  std::atomic<bool> closing = false;
  std::mutex busy;

  Deferred run(const std::string& method, const Settings& given) {
    const std::scoped_lock lock(busy);
    const InterruptScope scope([&] { return closing.load(); });
    check_interrupt();
    const c10::Device opened = open_device(device);
    prepare_compute_thread(threads);
    if (!trainer) {
      trainer = clusters ? train::kmeans_trainer(start.settings, *frames, opened)
                         : train::repcodec_trainer(start, shapes, *frames, opened);
    }
    if (method == "step") return defer_tensors(trainer->step(given));
    if (method == "state") return defer_tensors(trainer->state());
    const auto rows = frames->read({given.integer("first")}, given.integer("rows")).to(opened);
    NamedTensors result = trainer->reconstruct(rows);
    result["squaredError"] = (result.at("rebuilt") - rows).square().sum();
    return defer_tensors(std::move(result));
  }
};

Napi::Function TrainerHandle::define(Napi::Env env) {
  return DefineClass(env, "Trainer",
                     {InstanceMethod<&TrainerHandle::call>("call"), InstanceMethod<&TrainerHandle::close>("close")});
}

TrainerHandle::TrainerHandle(const Napi::CallbackInfo& info)
    : Napi::ObjectWrap<TrainerHandle>(info), work_(std::make_shared<Work>()) {
  const auto options = info[0].ToObject();
  work_->clusters = options.Get("algorithm").ToString().Utf8Value() == "clustering";
  work_->start = to_model_spec(options.Get("start").ToObject());
  for_each_property(options.Get("shapes"),
                    [&](const std::string& name, Napi::Value shape) { work_->shapes[name] = to_integers(shape); });
  work_->device = options.Get("device").ToString();
  work_->threads = options.Get("threads").ToNumber().Int32Value();
  work_->frames = to_frames(options.Get("frames").ToObject());
}

Napi::Value TrainerHandle::call(const Napi::CallbackInfo& info) {
  return Background::run(info.Env(), [work = work_, method = info[0].ToString().Utf8Value(),
                                      given = to_settings(info[1])] { return work->run(method, given); });
}

void TrainerHandle::close(const Napi::CallbackInfo& /*info*/) {
  work_->closing = true;
  const std::scoped_lock lock(work_->busy);
  work_->trainer.reset();
}

}  // namespace speechtok::addon
