// The full-size model: against the clock, and a batch at a time for a count or a profile of its launches.

#include <ATen/ops/cat.h>
#include <c10/core/GradMode.h>

#include <chrono>
#include <iostream>

#include "checks.h"
#include "engine/batch.h"
#include "engine/device.h"
#include "engine/matrix_rate.h"
#include "pack.h"
#include "session.h"

namespace speechtok::check {
namespace {

constexpr int64_t kSampleRate = 16000;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double audio_seconds_of(const PackedCase& packed) {
  return static_cast<double>(Packed::join(packed.clips).rows.numel()) / kSampleRate;
}

/// What the original scripts do: plain ATen in fp32, and an utterance at a time. Returns the tokens.
at::Tensor time_reference_loop(const PackedCase& packed, const std::string& device, int threads) {
  Session session(packed.options(device, threads, Precision::kFp32, /*tuned=*/false));
  std::vector<at::Tensor> tokens;
  const auto pass = [&] {
    tokens.clear();
    for (const auto& clip : packed.clips) tokens.push_back(session.run(Task::kTokenize, {clip}).front());
  };
  if (device != "cpu") pass();
  const double seconds = seconds_of(pass);
  std::cout << packed.name << " on " << device << ", the reference loop: " << audio_seconds_of(packed) / seconds
            << " times real time\n";
  return at::cat(tokens, /*dim=*/-1);
}

void time_precision(const PackedCase& packed, const std::string& device, int threads, const std::string& name,
                    const at::Tensor& reference_tokens) {
  const Precision precision = precision_named(name);
  // A GPU would finish one pass before its batches were full.
  const int passes = device == "cpu" ? 1 : 60;
  std::vector<at::Tensor> clips;
  for (int pass = 0; pass < passes; ++pass) clips.insert(clips.end(), packed.clips.begin(), packed.clips.end());
  // On a GPU the engine's self-check holds the whole model's features to this precision's limit.
  Session session(packed.options(device, threads, precision));
  // A GPU loads its kernels and takes its memory in its first full batches.
  session.run(Task::kTokenize, device == "cpu" ? std::vector{clips.front()} : clips);
  std::vector<at::Tensor> tokens;
  const double seconds = seconds_of([&] { tokens = session.run(Task::kTokenize, clips); }) / passes;
  const double rate = packed.operations / seconds;
  const auto agreement = at::cat(tokens, /*dim=*/-1).eq(reference_tokens.repeat({1, passes})).to(c10::kDouble).mean();
  std::cout << packed.name << " on " << device << " in " << name << ": " << audio_seconds_of(packed) / seconds
            << " times real time, " << rate / 1e9 << " Gop/s, "
            << 100 * rate / best_matrix_rate(device, threads, precision) << "% of the best matrix rate, "
            << 100 * agreement.item<double>() << "% of the reference loop's tokens\n";
  session.expect_no_fallback();
  // Sums are taken in an order that depends on the batch, so even fp32 may break a near tie the other way.
  const bool is_exact = precision == Precision::kFp32 || precision == Precision::kBf16x3;
  TORCH_CHECK(!is_exact || agreement.item<double>() >= 0.999, "too few tokens are those of the reference loop");
}

}  // namespace

void time_engine(Checks& checks, const std::filesystem::path& pack, const std::string& device, int threads) {
  const PackedCase packed = read_cases(pack / "timing.txt").front();
  at::Tensor reference_tokens;
  checks.run(device + ": at full size, the reference loop",
             [&] { reference_tokens = time_reference_loop(packed, device, threads); });
  for (const auto& name : device == "cpu" ? std::vector<std::string>{"fp32", "int8", "int16"} : gpu_precisions()) {
    checks.run(c10::str(device, ": at full size in ", name),
               [&] { time_precision(packed, device, threads, name, reference_tokens); });
  }
}

void run_full_batches(const std::filesystem::path& pack) {
  const c10::NoGradGuard no_gradients;
  const PackedCase packed = read_cases(pack / "timing.txt").front();
  for (const char* precision : {"fp32", "fp16"}) {
    const Model model = loader_of(packed.model)({open_device("cuda"), precision_named(precision)});
    for (const auto& [count, seconds] : {std::pair<size_t, int64_t>{54, 12}, {217, 3}}) {
      const std::vector clips(count, packed.clips.front().narrow(0, 0, seconds * kSampleRate));
      // The first run finds out which kernels the card has.
      compute_whole(model, Task::kTokenize, clips);
      std::cout << "begin " << precision << ' ' << seconds << '\n' << std::flush;
      compute_whole(model, Task::kTokenize, clips);
      std::cout << "end\n" << std::flush;
    }
  }
}

}  // namespace speechtok::check
