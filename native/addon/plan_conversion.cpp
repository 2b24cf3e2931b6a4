#include "addon/plan_conversion.h"

#include <algorithm>

#include "addon/convert.h"

namespace speechtok::addon {

std::shared_ptr<const PrecisionPlan> to_plan(const Napi::Object& layers) {
  auto plan = std::make_shared<PrecisionPlan>();
  for_each_property(layers.Get("int16"), [&](const std::string& /*index*/, Napi::Value name) {
    plan->layers[name.ToString()] = {Precision::kInt16};
  });
  for_each_property(layers.Get("int8"), [&](const std::string& name, Napi::Value calibration) {
    const auto bytes = calibration.As<Napi::Uint8Array>();
    plan->layers[name] = {Precision::kInt8, {bytes.Data(), bytes.Data() + bytes.ElementLength()}};
  });
  return plan;
}

Napi::Value to_js(Napi::Env env, const MeasuredPlan& measured) {
  auto int16 = Napi::Array::New(env);
  auto int8 = Napi::Object::New(env);
  for (const auto& [name, layer] : measured.layers) {
    if (layer.precision == Precision::kInt16) {
      int16.Set(int16.Length(), name);
      continue;
    }
    auto bytes = Napi::Uint8Array::New(env, layer.calibration.size());
    std::ranges::copy(layer.calibration, bytes.Data());
    int8.Set(name, bytes);
  }
  auto object = Napi::Object::New(env);
  object.Set("int16", int16);
  object.Set("int8", int8);
  object.Set("isGood", measured.is_good);
  object.Set("featureError", measured.loss.features);
  object.Set("changedTokens", measured.loss.tokens);
  object.Set("inInt8", measured.in_int8);
  object.Set("inInt16", measured.in_int16);
  return object;
}

}  // namespace speechtok::addon
