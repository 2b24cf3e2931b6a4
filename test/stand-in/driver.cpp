// The few functions of NVIDIA's driver library that the engine calls. Each returns a CUresult, where 0 is success.

#include <cstdio>
#include <cstring>
#include <functional>

#include "settings.h"

using stand_in::settings;

// NOLINTBEGIN(readability-identifier-naming): the names are the driver's.
extern "C" {

int cuInit(unsigned /*flags*/) {
  constexpr int kNoDevice = 100;
  return settings().devices > 0 ? 0 : kNoDevice;
}

int cuDriverGetVersion(int* version) {
  *version = 13000;
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = settings().devices;
  return 0;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  return std::snprintf(name, size, "Stand-in device") < 0 ? 1 : 0;
}

/// A device with a broken op is another card, so that a pass of the sound one does not vouch for it.
int cuDeviceGetUuid_v2(void* uuid, int device) {
  const uint64_t halves[] = {static_cast<uint64_t>(device), std::hash<std::string>()(settings().broken_op)};
  std::memcpy(uuid, halves, sizeof(halves));
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  constexpr int kMultiprocessors = 16;
  constexpr int kMajor = 75;
  constexpr int kMinor = 76;
  if (attribute == kMultiprocessors) *value = settings().multiprocessors;
  if (attribute == kMajor) *value = settings().capability / 10;
  if (attribute == kMinor) *value = settings().capability % 10;
  return attribute == kMultiprocessors || attribute == kMajor || attribute == kMinor ? 0 : 1;
}
}
// NOLINTEND(readability-identifier-naming)
