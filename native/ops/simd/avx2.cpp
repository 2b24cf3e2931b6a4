#include "ops/simd/kernel_bodies.h"

namespace speechtok::ops::simd {

const Kernels kAvx2{kPanel, multiply, finish, attend, normalize, filter_channels};

}  // namespace speechtok::ops::simd
