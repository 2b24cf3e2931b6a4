#pragma once

#include <string>

namespace speechtok {

/// The best float32 rate, in operations a second, that plain ATen or our ops reach on large products: the yardstick of
/// the benchmark. Takes a few seconds, on the calling thread.
double best_matrix_rate(const std::string& device_name, int threads);

}  // namespace speechtok
