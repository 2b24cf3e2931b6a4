#pragma once

#include "audio/conformer.h"
#include "audio/containers.h"
#include "audio/source.h"

namespace speechtok::audio {

/// Decodes all of `stream` into `conformer`, or throws. See Note [Containers are checked first].
void decode_stream(Source& source, const Stream& stream, Conformer& conformer);

/// Measures the stream's length, from its header if that states it.
Length measure_stream(Source& source, const Stream& stream);

}  // namespace speechtok::audio
