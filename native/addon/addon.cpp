#include <ATen/Context.h>
#include <ATen/Version.h>
#include <napi.h>
#include <torch/version.h>

#include <atomic>

#include "addon/background.h"
#include "addon/engine_handle.h"
#include "addon/long_audio.h"
#include "addon/trainer_handle.h"
#include "core/gpu_driver.h"
#include "core/interrupt.h"
#include "engine/device.h"
#include "engine/matrix_rate.h"
#include "ops/tuning.h"

namespace speechtok::addon {
namespace {

/// Runs in the background, and gives `{ outcome, cancel }`.
Napi::Value run_cancellable(Napi::Env env, std::function<Deferred()> work) {
  const auto cancelled = std::make_shared<std::atomic<bool>>(false);
  auto call = Napi::Object::New(env);
  call.Set("outcome", Background::run(env, [work = std::move(work), cancelled] {
             const InterruptScope scope([&] { return cancelled->load(); });
             return work();
           }));
  call.Set("cancel", Napi::Function::New(env, [cancelled](const Napi::CallbackInfo&) { *cancelled = true; }));
  return call;
}

/// JavaScript arguments: (source, { sampleRate, channels, maxDuration }).
Napi::Value read_audio(const Napi::CallbackInfo& info) {
  auto work = [read = to_audio_reader(info[0]), wanted = to_wanted_audio(info[1].As<Napi::Object>())]() -> Deferred {
    return [waveform = std::make_shared<audio::Waveform>(read(wanted))](Napi::Env env) {
      return to_js(env, std::move(*waveform));
    };
  };
  return run_cancellable(info.Env(), std::move(work));
}

/// JavaScript arguments: (path) or (path, offset, length). The result is `{ frames, seconds }`.
Napi::Value measure_audio(const Napi::CallbackInfo& info) {
  const auto number = [&](size_t index) { return static_cast<uint64_t>(info[index].ToNumber().Int64Value()); };
  auto work = [path = info[0].ToString().Utf8Value(), whole = info.Length() == 1, offset = number(1),
               bytes = number(2)]() -> Deferred {
    return [length = whole ? audio::measure_file(path) : audio::measure_range(path, offset, bytes)](Napi::Env env) {
      auto object = Napi::Object::New(env);
      object.Set("frames", static_cast<double>(length.frames));
      object.Set("seconds", length.seconds);
      return object;
    };
  };
  return run_cancellable(info.Env(), std::move(work));
}

/// JavaScript arguments: (device, threads, precision).
Napi::Value matrix_rate(const Napi::CallbackInfo& info) {
  auto work = [device = info[0].ToString().Utf8Value(), threads = info[1].ToNumber().Int32Value(),
               precision = info[2].ToString().Utf8Value()]() -> Deferred {
    return [rate = best_matrix_rate(device, threads, precision_named(precision))](Napi::Env env) {
      return Napi::Number::New(env, rate);
    };
  };
  return Background::run(info.Env(), std::move(work));
}

/// Counts the GPUs off the event loop, since that loads CUDA.
Napi::Value count_gpus(const Napi::CallbackInfo& info) {
  return Background::run(info.Env(), []() -> Deferred {
    return [count = cuda_status().devices](Napi::Env env) { return Napi::Number::New(env, count); };
  });
}

/// `{ name, capability }` for each card that the driver lists, or undefined where it can't say.
Napi::Value list_gpus(const Napi::CallbackInfo& info) {
  const auto& gpus = listed_gpus();
  if (!gpus) return info.Env().Undefined();
  auto cards = Napi::Array::New(info.Env());
  for (const Gpu& gpu : *gpus) {
    auto card = Napi::Object::New(info.Env());
    card.Set("name", gpu.name);
    card.Set("capability", gpu.capability / 10.0);
    cards.Set(cards.Length(), card);
  }
  return cards;
}

/// The precisions that this CPU has quick products for, beside fp32.
Napi::Value quick_precisions(const Napi::CallbackInfo& info) {
  auto names = Napi::Array::New(info.Env());
  if (ops::kernels_for({}) != nullptr) {
    for (const char* name : {"int8", "int16"}) names.Set(names.Length(), name);
  }
  if (ops::has_quick_bfloat16()) names.Set(names.Length(), "bf16");
  return names;
}

/// Names the CPU instructions in use, such as "AVX512 VNNI BF16".
Napi::Value cpu_instructions(const Napi::CallbackInfo& info) {
  const auto [vnni, bf16, amx] = ops::product_instructions();
  return Napi::String::New(
      info.Env(), at::get_cpu_capability() + (vnni ? " VNNI" : "") + (bf16 ? " BF16" : "") + (amx ? " AMX" : ""));
}

Napi::Value probe(const Napi::CallbackInfo& info) {
  auto found = Napi::Object::New(info.Env());
  found.Set("torchVersion", TORCH_VERSION);
  found.Set("cpuCapability", at::get_cpu_capability());
  found.Set("onednn", at::hasMKLDNN());
  found.Set("sndfileVersion", audio::sndfile_version());
  found.Set("soxrVersion", audio::soxr_version());
  int usable = 0;
  std::string problem = cuda_status().problem;
  for (int index = 0; index < cuda_status().devices; ++index) {
    const std::string own = try_kernel({c10::kCUDA, static_cast<c10::DeviceIndex>(index)});
    if (own.empty()) ++usable;
    if (problem.empty()) problem = own;
  }
  found.Set("cudaLoaded", load_cuda_library().empty());
  found.Set("cudaDevices", usable);
  found.Set("cudaProblem", problem);
  found.Set("gpus", list_gpus(info));
  return found;
}

Napi::Object init(Napi::Env env, Napi::Object exports) {
  // It sets variables of the environment, which is safe only before our threads read them.
  initialize_torch();
  exports.Set("Engine", EngineHandle::define(env));
  exports.Set("Trainer", TrainerHandle::define(env));
  exports.Set("readAudio", Napi::Function::New<read_audio>(env));
  exports.Set("measureAudio", Napi::Function::New<measure_audio>(env));
  exports.Set("openAudio", Napi::Function::New<open_audio>(env));
  exports.Set("scanAudio", Napi::Function::New<scan_audio>(env));
  exports.Set("openResampler", Napi::Function::New<open_resampler>(env));
  exports.Set("matrixRate", Napi::Function::New<matrix_rate>(env));
  exports.Set("countGpus", Napi::Function::New<count_gpus>(env));
  exports.Set("listGpus", Napi::Function::New<list_gpus>(env));
  exports.Set("cudaLibrary", cuda_library_path().string());
  exports.Set("quickPrecisions", Napi::Function::New<quick_precisions>(env));
  exports.Set("cpuInstructions", Napi::Function::New<cpu_instructions>(env));
  exports.Set("probe", Napi::Function::New<probe>(env));
  return exports;
}

}  // namespace

NODE_API_MODULE(speechtok, init)

}  // namespace speechtok::addon
