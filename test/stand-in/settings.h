#pragma once

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string>

namespace stand_in {

/// What kind of device is played. docs/development.md describes the variables that set it.
struct Settings {
  int devices = static_cast<int>(number("STAND_IN_DEVICES", 2));
  /// The memory of each device.
  double bytes = number("STAND_IN_BYTES", std::numeric_limits<double>::infinity());
  /// The compute capability in tenths, so that an H100 has 90.
  int capability = static_cast<int>(std::lround(10 * number("STAND_IN_CAPABILITY", 9)));
  /// The engine sizes its batches by this. The default keeps them small enough for a CPU.
  int multiprocessors = static_cast<int>(number("STAND_IN_MULTIPROCESSORS", 8));
  /// Skips the arithmetic, so that a batch of full size is counted in seconds.
  bool dry = number("STAND_IN_DRY", 0) != 0;
  /// The name of an op that gives wrong results, such as "gelu".
  std::string broken_op = text("STAND_IN_BREAK");
  std::string log_file = text("STAND_IN_LOG");

 private:
  static std::string text(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
  }

  static double number(const char* name, double otherwise) {
    return text(name).empty() ? otherwise : std::strtod(text(name).c_str(), nullptr);
  }
};

inline const Settings& settings() {
  static const Settings given;
  return given;
}

constexpr int kTuring = 75;
constexpr int kAmpere = 80;

}  // namespace stand_in
