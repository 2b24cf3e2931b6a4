#pragma once

#include <string>

#include "core/target.h"

namespace speechtok {

/// The best rate, in operations a second, that plain ATen or our ops reach on large products in this precision: the
/// yardstick of the benchmark. Takes a few seconds, on the calling thread.
double best_matrix_rate(const std::string& device_name, int threads, Precision precision);

}  // namespace speechtok
