#include "ops/simd/kernel_bodies.h"

namespace speechtok::ops::simd {

const Kernels kAvx512{kPanel, multiply, finish, attend, normalize, filter_channels};

}  // namespace speechtok::ops::simd
