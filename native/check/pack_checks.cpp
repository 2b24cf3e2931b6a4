// The packed cases: golden results on every device, and the full-size model against the clock.

#include <ATen/ops/cat.h>

#include <chrono>
#include <iostream>

#include "check/checks.h"
#include "check/pack.h"
#include "check/session.h"
#include "engine/device.h"
#include "engine/matrix_rate.h"

namespace speechtok::check {
namespace {

constexpr double kFeatureTolerance = 1e-4;
constexpr double kSampleRate = 16000;

EngineOptions options_for(const PackedCase& packed, const std::string& device, int threads, bool tuned,
                          Precision precision = Precision::kFp32) {
  return {{device}, threads, {packed.max_chunk}, [&packed, tuned, precision](c10::Device opened) {
            return load_model(packed.model, {.device = opened, .precision = precision, .tuned = tuned});
          }};
}

void expect_all(const std::vector<at::Tensor>& actual, const std::vector<at::Tensor>& expected, double tolerance) {
  TORCH_CHECK(actual.size() == expected.size());
  for (size_t index = 0; index < actual.size(); ++index) expect_close(actual[index], expected[index], tolerance);
}

/// Two clips go through side by side in the smallest pieces, with last pieces of one sample and of nearly a whole one.
void check_pieces(const PackedCase& packed, const EngineOptions& options) {
  const c10::Device device = open_device(options.devices.front());
  const auto encoder = options.load(device).encoder;
  const int64_t piece = encoder->traits().piece_frames.value_or(0) * encoder->traits().hop;
  const auto speech = Packed::join(packed.clips).rows.repeat(2).to(device);
  const Packed clips = Packed::join({speech.narrow(0, 0, 3 * piece + 1), speech.narrow(0, 5, 4 * piece - 1)});
  std::vector<Carry> carries(clips.count());
  std::vector<Packed> outputs;
  for (int64_t step = 0; step < 4; ++step) {
    std::vector<at::Tensor> pieces = clips.segments();
    for (auto& rest : pieces) rest = rest.slice(0, step * piece, (step + 1) * piece);
    for (auto& carry : carries) carry.is_last = step == 3;
    outputs.push_back(encoder->continue_clips(Packed::join(pieces), carries));
  }
  for (size_t clip = 0; clip < clips.count(); ++clip) {
    std::vector<at::Tensor> frames(outputs.size());
    for (size_t step = 0; step < outputs.size(); ++step) frames[step] = outputs[step].segment(clip);
    expect_close(Packed::join(frames).rows, encoder->encode(Packed::single(clips.segment(clip))).rows, 2e-5);
  }
}

void check_case(const PackedCase& packed, const EngineOptions& options) {
  TORCH_CHECK(!packed.features.empty() || !packed.tokens.empty() || !packed.prepared.empty(),
              "the case expects nothing");
  for (size_t index = 0; index < packed.prepared.size(); ++index) {
    const auto prepare = options.load(c10::kCPU).encoder->traits().prepare;
    expect_close(prepared(packed.clips[index], prepare), packed.prepared[index], kFeatureTolerance);
  }
  if (options.load(c10::kCPU).encoder->traits().piece_frames) check_pieces(packed, options);
  Session session(options);
  if (!packed.features.empty()) {
    expect_all(session.run(Task::kExtractFeatures, packed.clips), packed.features, kFeatureTolerance);
  }
  if (!packed.tokens.empty()) expect_all(session.run(Task::kTokenize, packed.clips), packed.tokens, 0);
}

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// What the original scripts do: plain ATen in fp32, and an utterance at a time.
double reference_loop_seconds(const PackedCase& packed, const std::string& device, int threads) {
  Session session(options_for(packed, device, threads, /*tuned=*/false));
  const auto pass = [&] {
    for (const auto& clip : packed.clips) session.run(Task::kTokenize, {clip});
  };
  pass();
  return seconds_of(pass);
}

void time_case(const PackedCase& packed, const std::string& device, int threads) {
  const bool on_gpu = device != "cpu";
  // A GPU would finish one pass before its batches were full.
  const int passes = on_gpu ? 60 : 1;
  std::vector<at::Tensor> clips;
  for (int pass = 0; pass < passes; ++pass) clips.insert(clips.end(), packed.clips.begin(), packed.clips.end());
  const double audio_seconds = static_cast<double>(Packed::join(packed.clips).rows.numel()) / kSampleRate;
  if (on_gpu) {
    std::cout << packed.name << " on " << device
              << ", the reference loop: " << audio_seconds / reference_loop_seconds(packed, device, threads)
              << " times real time\n";
  }
  at::Tensor in_fp32;
  for (const std::string name : {"fp32", on_gpu ? "fp16" : "int8", on_gpu ? "bf16" : "int16"}) {
    const Precision precision = precision_named(name);
    Session session(options_for(packed, device, threads, /*tuned=*/true, precision));
    const auto alone = session.run(Task::kTokenize, {clips[1]}).front();
    std::vector<at::Tensor> tokens;
    const double seconds = seconds_of([&] { tokens = session.run(Task::kTokenize, clips); }) / passes;
    const auto all = at::cat(tokens, /*dim=*/-1);
    if (!in_fp32.defined()) in_fp32 = all;
    const double rate = packed.operations / seconds;
    std::cout << packed.name << " on " << device << " in " << name << ": " << audio_seconds / seconds
              << " times real time, " << rate / 1e9 << " Gop/s, "
              << 100 * rate / best_matrix_rate(device, threads, precision) << "% of the best matrix rate, "
              << 100 * all.eq(in_fp32).to(c10::kDouble).mean().item<double>() << "% of the tokens as in fp32\n";
    // A GPU's products are summed in an order that depends on the batch, which shows in 16 bits.
    if (!on_gpu || precision == Precision::kFp32) expect_close(tokens[1], alone, 0);
  }
}

}  // namespace

void check_golden(Checks& checks, const std::filesystem::path& pack, const std::string& device, int threads) {
  for (const auto& packed : read_cases(pack / "golden.txt")) {
    for (const bool tuned : {false, true}) {
      checks.run(device + (tuned ? ", tuned: " : ", plain: ") + packed.name,
                 [&] { check_case(packed, options_for(packed, device, threads, tuned)); });
    }
  }
}

void time_engine(Checks& checks, const std::filesystem::path& pack, const std::string& device, int threads) {
  checks.run(device + ": at full size, batched equals alone", [&] {
    for (const auto& packed : read_cases(pack / "timing.txt")) time_case(packed, device, threads);
  });
}

}  // namespace speechtok::check
