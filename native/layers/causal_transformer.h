#pragma once

#include "core/weights.h"
#include "layers/streaming.h"

namespace speechtok {

/// Pre-norm blocks with rotary positions and layer scales, in which a step sees only a window of the steps before it.
/// It takes and returns [steps, width] per segment, and keeps each block's latest keys and values between pieces.
StreamingStep causal_transformer(const Weights& weights, const Settings& settings);

}  // namespace speechtok
