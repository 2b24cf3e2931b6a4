#include "addon/convert.h"

#include <algorithm>
#include <map>
#include <utility>

namespace speechtok::addon {
namespace {

using Bytes = std::shared_ptr<const std::vector<uint8_t>>;

Bytes to_bytes(const Napi::Uint8Array& array) {
  return std::make_shared<const std::vector<uint8_t>>(array.Data(), array.Data() + array.ByteLength());
}

Settings::Value to_setting(const Napi::Value& value) {
  if (value.IsString()) return value.ToString().Utf8Value();
  if (value.IsArray()) return to_integers(value);
  return value.ToNumber().DoubleValue();
}

template <typename Number>
Napi::Value to_typed_array(Napi::Env env, Buffer<Number> values) {
  // An ordinary array can be transferred to a worker and is freed promptly, which is worth a short copy.
  constexpr size_t kMostCopiedBytes = size_t{16} << 20;
  const size_t length = values.size();
  if (length * sizeof(Number) <= kMostCopiedBytes) {
    auto array = Napi::TypedArrayOf<Number>::New(env, length);
    std::ranges::copy(values.span(), array.Data());
    return array;
  }
  auto owner = std::make_shared<Buffer<Number>>(std::move(values));
  const auto memory = Napi::ArrayBuffer::New(env, owner->span().data(), length * sizeof(Number),
                                             [owner](Napi::Env /*env*/, void* /*data*/) {});
  return Napi::TypedArrayOf<Number>::New(env, length, memory, 0);
}

}  // namespace

std::vector<int64_t> to_integers(const Napi::Value& value) {
  const auto array = value.As<Napi::Array>();
  std::vector<int64_t> integers(array.Length());
  for (uint32_t index = 0; index < integers.size(); ++index) integers[index] = array.Get(index).ToNumber().Int64Value();
  return integers;
}

void for_each_property(const Napi::Value& value, const std::function<void(const std::string&, Napi::Value)>& visit) {
  const auto object = value.As<Napi::Object>();
  const auto names = object.GetPropertyNames();
  for (uint32_t index = 0; index < names.Length(); ++index) {
    const std::string name = names.Get(index).ToString();
    visit(name, object.Get(name));
  }
}

Settings to_settings(const Napi::Value& object) {
  Settings settings;
  for_each_property(object, [&](const std::string& name, Napi::Value value) { settings.set(name, to_setting(value)); });
  return settings;
}

ModelSpec to_model_spec(const Napi::Object& spec) {
  ModelSpec model{spec.Get("family").ToString(), spec.Get("path").ToString(), to_settings(spec.Get("settings")), {}};
  model.is_program = spec.Get("isProgram").ToBoolean();
  if (const auto graph = spec.Get("graph"); graph.IsString()) model.graph = graph.ToString();
  if (const auto parts = spec.Get("parts"); parts.IsArray()) {
    for_each_property(parts, [&](const std::string& /*index*/, Napi::Value part) {
      model.parts.push_back(to_model_spec(part.ToObject()));
    });
  }
  std::map<std::pair<const uint8_t*, size_t>, Bytes> copies;  // Tensors may share one array.
  for_each_property(spec.Get("tensors"), [&](const std::string& name, Napi::Value value) {
    const auto given = value.As<Napi::Object>();
    TensorRef& tensor = model.tensors[name];
    if (const auto source = given.Get("source"); source.IsString()) {
      tensor.file = source.ToString();
    } else {
      const auto array = source.As<Napi::Uint8Array>();
      Bytes& copy = copies[{array.Data(), array.ByteLength()}];
      if (!copy) copy = to_bytes(array);
      tensor.bytes = copy;
    }
    tensor.byte_offset = given.Get("byteOffset").ToNumber().Int64Value();
    tensor.dtype = given.Get("dtype").ToString();
    tensor.shape = to_integers(given.Get("shape"));
    tensor.strides = to_integers(given.Get("strides"));
  });
  return model;
}

std::function<audio::Waveform(const audio::Wanted&)> to_audio_reader(const Napi::Value& source) {
  if (source.IsString()) {
    return [path = source.ToString().Utf8Value()](const audio::Wanted& wanted) {
      return audio::decode_file(path, wanted);
    };
  }
  if (source.IsTypedArray()) {
    return [bytes = to_bytes(source.As<Napi::Uint8Array>())](const audio::Wanted& wanted) {
      return audio::decode_bytes(*bytes, wanted);
    };
  }
  const auto given = source.As<Napi::Object>();
  if (given.Has("path")) {
    const auto number = [&](const char* name) {
      return static_cast<uint64_t>(given.Get(name).ToNumber().Int64Value());
    };
    return [path = given.Get("path").ToString().Utf8Value(), offset = number("offset"), length = number("length")](
               const audio::Wanted& wanted) { return audio::decode_range(path, offset, length, wanted); };
  }
  const auto waveform = std::make_shared<audio::Waveform>(audio::Waveform{
      to_buffer(given.Get("samples").As<Napi::Float32Array>()), given.Get("sampleRate").ToNumber().Int32Value()});
  return [waveform](const audio::Wanted& wanted) { return audio::conform(std::move(*waveform), wanted); };
}

audio::Wanted to_wanted_audio(const Napi::Object& wanted) {
  const auto channels = to_integers(wanted.Get("channels"));
  return {.sample_rate = wanted.Get("sampleRate").ToNumber().Int32Value(),
          .channels = {channels.begin(), channels.end()},
          .max_seconds = wanted.Get("maxDuration").ToNumber().DoubleValue()};
}

Buffer<float> to_buffer(const Napi::Float32Array& array) {
  return Buffer<float>(std::span<const float>(array.Data(), array.ElementLength()));
}

Napi::Value to_js(Napi::Env env, Buffer<float> values) {
  return to_typed_array(env, std::move(values));
}

Napi::Value to_js(Napi::Env env, Buffer<int32_t> values) {
  return to_typed_array(env, std::move(values));
}

Napi::Value to_js(Napi::Env env, audio::Waveform waveform) {
  auto object = Napi::Object::New(env);
  object.Set("samples", to_js(env, std::move(waveform.samples)));
  object.Set("sampleRate", waveform.sample_rate);
  return object;
}

Napi::Value to_js(Napi::Env env, const Error& error) {
  auto object = Napi::Object::New(env);
  object.Set("code", error.code);
  object.Set("message", error.message);
  return object;
}

}  // namespace speechtok::addon
