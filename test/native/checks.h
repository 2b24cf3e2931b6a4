#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/target.h"

namespace speechtok::check {

/// Runs named checks, prints a line for each, and counts them.
class Checks {
 public:
  void run(const std::string& name, const std::function<void()>& check);

  int passed() const { return passed_; }
  int failed() const { return failed_; }

 private:
  int passed_ = 0;
  int failed_ = 0;
};

/// Throws unless the shapes are equal and every element is within `tolerance`.
void expect_close(const at::Tensor& actual, const at::Tensor& expected, double tolerance);

/// False for the modes that need bfloat16, on a card from before Ampere.
bool has_precision(c10::Device device, Precision precision);
/// The names of those that the first GPU has.
std::vector<std::string> gpu_precisions();

void check_attention_ops(Checks& checks, c10::Device device);
void check_ops(Checks& checks, c10::Device device);
void check_refusals(Checks& checks, c10::Device device);
void check_narrow_products(Checks& checks, c10::Device device);
void check_training(Checks& checks, c10::Device device);
void check_filterbank(Checks& checks);
void check_engine(Checks& checks, const std::string& device, int threads);
/// `pack` is a folder that test/native/pack.js wrote.
void check_golden(Checks& checks, const std::filesystem::path& pack, const std::string& device, int threads);
void time_engine(Checks& checks, const std::filesystem::path& pack, const std::string& device, int threads);
/// Runs full batches on the first GPU, each between the lines "begin PRECISION CLIP_SECONDS" and "end".
void run_full_batches(const std::filesystem::path& pack);

}  // namespace speechtok::check
