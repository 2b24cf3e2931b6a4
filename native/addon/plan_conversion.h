#pragma once

#include <napi.h>

#include "engine/planner.h"

/// Plans between JavaScript and the engine. lib/engine/binding.ts has the shapes.
namespace speechtok::addon {

std::shared_ptr<const PrecisionPlan> to_plan(const Napi::Object& layers);
Napi::Value to_js(Napi::Env env, const MeasuredPlan& measured);

}  // namespace speechtok::addon
