#pragma once

#include <napi.h>

/// Audio that is never held whole. lib/engine/binding.ts has the shapes of the arguments and the results.
namespace speechtok::addon {

/// JavaScript arguments: (source, wanted). Gives `{ next, stop }`, which hand out the samples block by block.
Napi::Value open_audio(const Napi::CallbackInfo& info);

/// JavaScript arguments: (source, wanted, the VAD's model or undefined). Decodes all of it on a thread of its own,
/// since that may take minutes. Gives `{ outcome, secondsDone, stop }`.
Napi::Value scan_audio(const Napi::CallbackInfo& info);

/// JavaScript arguments: (from rate, to rate). Gives a function from the next samples, or none at the end, to those
/// that are ready.
Napi::Value open_resampler(const Napi::CallbackInfo& info);

}  // namespace speechtok::addon
