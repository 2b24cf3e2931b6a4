#pragma once

#include <c10/core/Device.h>

#include <chrono>
#include <map>
#include <mutex>
#include <string>

namespace speechtok {

/// Seconds by stage, summed over the threads that are attached.
class Profile {
 public:
  /// From now on, the calling thread's stages count. The profile must outlive the thread.
  void attach(c10::Device device);
  std::map<std::string, double> seconds() const;

 private:
  friend class Stage;

  mutable std::mutex mutex_;
  std::map<std::string, double> seconds_;
};

/// Times its own scope, on a thread that is attached to a profile. A stage inside another counts as the outer one, so
/// that a part of a model can take its ops under its own name.
class Stage {
 public:
  explicit Stage(const char* name);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

 private:
  const char* name_;
  Profile* profile_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace speechtok
