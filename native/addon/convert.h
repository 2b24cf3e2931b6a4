#pragma once

#include <napi.h>

#include <functional>

#include "audio/audio.h"
#include "core/spec.h"
#include "engine/request.h"

/// Between JavaScript values and native ones. lib/engine/binding.ts has the shapes, and TypeScript has checked them.
namespace speechtok::addon {

std::vector<int64_t> to_integers(const Napi::Value& value);
void for_each_property(const Napi::Value& value, const std::function<void(const std::string&, Napi::Value)>& visit);
Settings to_settings(const Napi::Value& object);
ModelSpec to_model_spec(const Napi::Object& spec);

/// Copies what the audio needs, so that the caller may reuse its arrays at once. Call the result once, on any thread.
std::function<audio::Waveform(const audio::Wanted&)> to_audio_reader(const Napi::Value& source);

audio::Wanted to_wanted_audio(const Napi::Object& wanted);

Buffer<float> to_buffer(const Napi::Float32Array& array);

Napi::Value to_js(Napi::Env env, Buffer<float> values);
Napi::Value to_js(Napi::Env env, Buffer<int32_t> values);
Napi::Value to_js(Napi::Env env, audio::Waveform waveform);
Napi::Value to_js(Napi::Env env, const Error& error);

}  // namespace speechtok::addon
