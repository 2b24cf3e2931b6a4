#include "ops/simd/narrow_products.h"

namespace speechtok::ops::simd {

const Multiplier kVnniInt16 = kMultiplier<Int16>;
const Multiplier kVnniInt8 = kMultiplier<Int8>;

}  // namespace speechtok::ops::simd
