#include "ops/simd/attention.h"

namespace speechtok::ops::simd {

const Multiplier kVnniInt16 = kMultiplier<Int16>;
const Multiplier kVnniInt8 = kMultiplier<Int8>;
const Attention kVnniInt16Attention = kAttention<Int16Heads>;

}  // namespace speechtok::ops::simd
