// The golden cases on a device, in each precision that it has.

#include "checks.h"
#include "engine/device.h"
#include "pack.h"
#include "session.h"

namespace speechtok::check {
namespace {

constexpr double kFeatureTolerance = 1e-4;

void expect_all(const std::vector<at::Tensor>& actual, const std::vector<at::Tensor>& expected, double tolerance) {
  TORCH_CHECK(actual.size() == expected.size());
  for (size_t index = 0; index < actual.size(); ++index) expect_close(actual[index], expected[index], tolerance);
}

/// Two clips go through side by side in the smallest pieces, with last pieces of one sample and of nearly a whole one.
void check_pieces(const PackedCase& packed, const EngineOptions& options) {
  const c10::Device device = open_device(options.devices.front());
  const auto encoder = options.load({device, options.precision, options.tuned}).encoder;
  const int64_t piece = encoder->traits().piece_frames.value_or(0) * encoder->traits().hop;
  const auto speech = Packed::join(packed.clips).rows.repeat(1 + 5 * piece / packed.clips.front().numel()).to(device);
  const Packed clips = Packed::join({speech.narrow(0, 0, 3 * piece + 1), speech.narrow(0, 5, 4 * piece - 1)});
  std::vector<Cursor> cursors(clips.count());
  std::vector<Packed> outputs;
  for (int64_t step = 0; step < 4; ++step) {
    std::vector<at::Tensor> pieces = clips.segments();
    for (auto& rest : pieces) rest = rest.slice(0, step * piece, (step + 1) * piece);
    for (auto& cursor : cursors) cursor.is_last = step == 3;
    outputs.push_back(encoder->encode(Packed::join(pieces), cursors));
  }
  for (size_t clip = 0; clip < clips.count(); ++clip) {
    std::vector<at::Tensor> frames(outputs.size());
    for (size_t step = 0; step < outputs.size(); ++step) frames[step] = outputs[step].segment(clip);
    std::vector<Cursor> at_once(1);
    expect_close(Packed::join(frames).rows, encoder->encode(Packed::single(clips.segment(clip)), at_once).rows, 2e-5);
  }
}

void check_case(const PackedCase& packed, const EngineOptions& options) {
  TORCH_CHECK(!packed.features.empty() || !packed.tokens.empty() || !packed.prepared.empty(),
              "the case expects nothing");
  for (size_t index = 0; index < packed.prepared.size(); ++index) {
    const auto prepare = options.load({}).encoder->traits().prepare;
    expect_close(prepared(packed.clips[index], prepare), packed.prepared[index], kFeatureTolerance);
  }
  if (options.load({}).traits().encoder.piece_frames) check_pieces(packed, options);
  Session session(options);
  session.expect_no_fallback();
  if (!packed.features.empty()) {
    const Task task = packed.model.decoder ? Task::kDecode : Task::kExtractFeatures;
    expect_all(session.run(task, packed.clips), packed.features, kFeatureTolerance);
  }
  if (!packed.tokens.empty()) expect_all(session.run(Task::kTokenize, packed.clips), packed.tokens, 0);
}

/// Holds the whole model to the error that its precision should give, relative to the length of the features.
void check_rounded_case(const PackedCase& packed, const EngineOptions& options) {
  static const std::map<Precision, double> limits{
      {Precision::kBf16x3, 5e-5}, {Precision::kFp16, 5e-3}, {Precision::kBf16, 5e-2}};
  Session session(options);
  session.expect_no_fallback();
  const auto features = session.run(Task::kExtractFeatures, packed.clips);
  for (size_t index = 0; index < packed.features.size(); ++index) {
    const auto error =
        ((features[index] - packed.features[index]).norm() / packed.features[index].norm()).item<double>();
    TORCH_CHECK(error <= limits.at(options.precision), "the relative error is ", error);
  }
  if (options.precision == Precision::kBf16x3 && !packed.tokens.empty()) {
    expect_all(session.run(Task::kTokenize, packed.clips), packed.tokens, 0);
  }
}

}  // namespace

void check_golden(Checks& checks, const std::filesystem::path& pack, const std::string& device, int threads) {
  for (const auto& packed : read_cases(pack / "golden.txt")) {
    for (const bool tuned : {false, true}) {
      checks.run(device + (tuned ? ", tuned: " : ", plain: ") + packed.name,
                 [&] { check_case(packed, packed.options(device, threads, Precision::kFp32, tuned)); });
    }
    if (packed.model.decoder || (packed.features.empty() && packed.tokens.empty())) continue;
    for (const auto& name : device == "cpu" ? std::vector<std::string>{"bf16x3"} : gpu_precisions()) {
      const Precision precision = precision_named(name);
      const bool has_16_bits = precision == Precision::kFp16 || precision == Precision::kBf16;
      if (precision == Precision::kFp32 || (has_16_bits && !packed.takes_16_bits)) continue;
      checks.run(c10::str(device, ", ", name, ": ", packed.name),
                 [&] { check_rounded_case(packed, packed.options(device, threads, precision)); });
    }
  }
}

}  // namespace speechtok::check
