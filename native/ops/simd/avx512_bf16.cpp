#include "ops/simd/narrow_products.h"

namespace speechtok::ops::simd {

const Multiplier kNativeBfloat16 = kMultiplier<Bfloat16>;

}  // namespace speechtok::ops::simd
