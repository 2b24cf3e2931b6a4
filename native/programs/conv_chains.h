#pragma once

#include "programs/rewrite.h"

namespace speechtok::programs {

/// Finds the strided convolutions and norms that follow each other, as in the front end of wav2vec 2.0, and makes one
/// replacement of them that runs a tile of time after another. Their values then stay in a CPU's caches. Taken whole,
/// those of 100 s of speech would fill over a gigabyte.
void join_conv_chains(const std::vector<Call>& calls, std::map<size_t, Replacement>& replacements, bool keeps_strides,
                      const Target& target);

}  // namespace speechtok::programs
