#pragma once

#include <memory>

#include "core/encoder.h"
#include "core/target.h"

namespace speechtok {

/// The same encoder, with each dimension of its frames standardised by statistics from a file.
std::unique_ptr<Encoder> with_statistics(std::unique_ptr<Encoder> encoder, const ModelSpec& statistics,
                                         const Target& target);

}  // namespace speechtok
