#include "ops/simd/kernel_bodies.h"

namespace speechtok::ops::simd {

const Kernels kAvx2 = kAllKernels;

}  // namespace speechtok::ops::simd
