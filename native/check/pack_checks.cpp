// The packed cases: golden results on every device, and the full-size model against the clock.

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

EngineOptions options_for(const PackedCase& packed, const std::string& device, int threads, bool tuned) {
  return {{device}, threads, {packed.max_chunk}, [&packed, tuned](c10::Device opened) {
            return load_model(packed.model, {.device = opened, .tuned = tuned});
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

void time_case(const PackedCase& packed, const std::string& device, int threads) {
  // A GPU would finish one pass before its batches were full.
  const int passes = device == "cpu" ? 1 : 60;
  std::vector<at::Tensor> clips;
  for (int pass = 0; pass < passes; ++pass) clips.insert(clips.end(), packed.clips.begin(), packed.clips.end());
  double audio_seconds = 0;
  for (const auto& clip : clips) audio_seconds += static_cast<double>(clip.numel()) / kSampleRate;

  Session session(options_for(packed, device, threads, /*tuned=*/true));
  const auto alone = session.run(Task::kTokenize, {clips[1]}).front();
  const auto start = std::chrono::steady_clock::now();
  const auto tokens = session.run(Task::kTokenize, clips);
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  const double rate = packed.operations * passes / seconds;
  std::cout << packed.name << " on " << device << ": " << audio_seconds / seconds << " times real time, " << rate / 1e9
            << " GFLOP/s, " << 100 * rate / best_matrix_rate(device, threads) << "% of the best fp32 matrix rate\n";
  expect_close(tokens[1], alone, 0);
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
