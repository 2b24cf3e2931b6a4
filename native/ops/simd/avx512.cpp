#include "ops/simd/kernel_bodies.h"

namespace speechtok::ops::simd {

const Kernels kAvx512 = kAllKernels;

}  // namespace speechtok::ops::simd
