#pragma once

#include "core/failure.h"

namespace speechtok::audio {

/// Audio in a known format, part of which is lost. `cause` completes "The audio is damaged: ".
template <typename... Parts>
Failure damaged(const Parts&... cause) {
  return Failure("AUDIO_DAMAGED", "The audio is damaged: ", cause...,
                 ". Copy or download it again, or keep what is left with `ffmpeg -i INPUT OUTPUT.flac`.");
}

/// Something that ffmpeg may read though we don't. `cause` is a sentence without its full stop.
template <typename... Parts>
Failure needs_conversion(const Parts&... cause) {
  return Failure("AUDIO_UNREADABLE", cause..., ". Convert it with `ffmpeg -i INPUT -vn OUTPUT.flac`.");
}

inline Failure no_samples() {
  return Failure("AUDIO_TOO_SHORT", "The audio is empty. Record or copy it again, or leave it out.");
}

}  // namespace speechtok::audio
