// The engine's scheduling, on a stand-in encoder whose right answer is plain to see.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/randn.h>

#include <chrono>
#include <thread>

#include "checks.h"
#include "engine/device.h"
#include "families/family.h"
#include "session.h"

namespace speechtok::check {
namespace {

constexpr int64_t kWidth = 4;

/// Each four samples become one frame, unchanged. `before` sees every batch, and may throw.
class Framer final : public Encoder {
 public:
  explicit Framer(std::function<void(const Packed&)> before) : before_(std::move(before)) {}

  EncoderTraits traits() const override { return {16000, kWidth, kWidth, kWidth}; }

  Packed encode(const Packed& chunks, std::span<Cursor> /*cursors*/) const override {
    before_(chunks);
    std::vector<at::Tensor> frames(chunks.count());
    for (size_t index = 0; index < chunks.count(); ++index)
      frames[index] = chunks.segment(index).unfold(0, kWidth, kWidth);
    return Packed::join(frames);
  }

 private:
  std::function<void(const Packed&)> before_;
};

/// Long enough for the readers to queue everything, so that the next batch is a full one.
void pause() {
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

ModelLoader framer(const std::function<void(const Packed&)>& before) {
  return [before](const Target& target) { return Model{target, std::make_unique<Framer>(before), nullptr}; };
}

std::vector<at::Tensor> random_clips(size_t count, int64_t frames) {
  std::vector<at::Tensor> clips(count);
  for (auto& clip : clips) clip = at::randn({frames, kWidth});
  return clips;
}

void expect_unchanged(Session& session, const std::vector<at::Tensor>& clips) {
  const auto features = session.run(Task::kExtractFeatures, clips);
  for (size_t index = 0; index < clips.size(); ++index) expect_close(features[index], clips[index], 0);
}

/// cuBLAS and the driver report their own lack of memory as a plain error.
void check_out_of_memory(EngineOptions options, const char* words) {
  std::atomic<int> refusals = 0;
  options.load = framer([&](const Packed& chunks) {
    pause();
    const bool fits = chunks.rows.size(0) <= 250 * kWidth;
    if (!fits) ++refusals;
    TORCH_CHECK(fits, words);
  });
  Session session(options);
  expect_unchanged(session, random_clips(12, 100));
  TORCH_CHECK(refusals > 0, "no batch was large enough to be refused");

  const auto too_large = session.submit(Task::kExtractFeatures, at::randn({300, kWidth})).get();
  TORCH_CHECK(std::get<Error>(too_large).code == "OUT_OF_MEMORY");
  expect_unchanged(session, random_clips(2, 100));
}

void check_culprit_fails_alone(EngineOptions options) {
  constexpr int64_t kCulpritFrames = 13;
  std::atomic<bool> had_company = false;
  options.load = framer([&](const Packed& chunks) {
    pause();
    for (size_t index = 0; index < chunks.count(); ++index) {
      if (chunks.length(index) != kCulpritFrames * kWidth) continue;
      if (chunks.count() > 1) had_company = true;
      throw Failure("MODEL_INVALID", "the culprit");
    }
  });
  Session session(options);
  // Timing decides what shares a batch, so the culprit may need a few rounds to find company.
  for (int round = 0; round < 50 && !had_company; ++round) {
    auto earlier = session.submit(Task::kExtractFeatures, at::randn({5, kWidth}));
    auto culprit = session.submit(Task::kExtractFeatures, at::randn({kCulpritFrames, kWidth}));
    expect_unchanged(session, random_clips(6, 20));
    TORCH_CHECK(to_tensor(earlier.get()).size(0) == 5);
    TORCH_CHECK(std::get<Error>(culprit.get()).message == "the culprit");
  }
  TORCH_CHECK(had_company, "the culprit was never batched with others");
}

void check_two_replicas(EngineOptions options) {
  std::atomic<int> running = 0;
  std::atomic<bool> overlapped = false;
  options.devices.push_back(options.devices.front());
  options.load = framer([&](const Packed& /*chunks*/) {
    if (++running == 2) overlapped = true;
    pause();
    --running;
  });
  Session session(options);
  expect_unchanged(session, random_clips(12, 40000));
  TORCH_CHECK(overlapped, "the replicas never ran at the same time");
}

void check_overflow(EngineOptions options) {
  options.precision = Precision::kFp16;
  options.chunking.max_chunk = 1000 * kWidth;
  options.load = [](const Target& target) {
    const auto round = [target](const Packed& chunks) { chunks.rows.copy_(chunks.rows.to(target.plain_type())); };
    return framer(round)(target);
  };
  // The long clip overflows only in its last batch, after earlier ones have been kept in fp16.
  const std::vector clips{at::randn({10, kWidth}), at::randn({40000, kWidth}), at::randn({10, kWidth})};
  clips[1][-1].fill_(1e5);
  const auto features = Session(options).run(Task::kExtractFeatures, clips);
  expect_close(features[0], clips[0].to(c10::kHalf), 0);
  expect_close(features[1], clips[1], 0);
  expect_close(features[2], clips[2].to(c10::kHalf), 0);
}

void check_staging(EngineOptions options) {
  std::promise<void> second_batch;
  std::atomic<int> batches = 0;
  options.load = framer([&](const Packed& /*chunks*/) {
    if (++batches == 2) second_batch.set_value();
  });
  std::promise<std::future_status> outcome;
  Engine engine(options, nullptr);
  const auto request_with = [](std::function<void(Outcome<Result>)> reply) {
    Request request;
    request.task = Task::kExtractFeatures;
    request.read = [](int /*sample_rate*/) { return Buffer<float>(std::vector<float>(kWidth)); };
    request.reply = std::move(reply);
    return request;
  };
  // The first reply holds its thread until another has started the second batch.
  engine.submit(request_with([&](const Outcome<Result>& /*result*/) {
    engine.submit(request_with([](const Outcome<Result>& /*result*/) {}));
    outcome.set_value(second_batch.get_future().wait_for(std::chrono::seconds(30)));
  }));
  TORCH_CHECK(outcome.get_future().get() == std::future_status::ready, "the second batch waited for the first reply");
}

void check_cublas_settings() {
  const at::Context& context = at::globalContext();
  constexpr auto kReduced = at::CuBLASReductionOption::AllowReducedPrecisionWithSplitK;
  TORCH_CHECK(!context.allowTF32CuBLAS() && !context.allowFP16AccumulationCuBLAS() &&
              context.allowFP16ReductionCuBLAS() != kReduced && context.allowBF16ReductionCuBLAS() != kReduced);
}

void check_thread_count(EngineOptions options) {
  std::atomic<int> seen = 0;
  options.threads = 3;
  const auto load = framer([&](const Packed& /*chunks*/) { seen = at::get_num_threads(); });
  options.load = [&](const Target& target) {
    // As a reader or another engine may, between this thread's start and its first op.
    std::thread(prepare_compute_thread, 1).join();
    return load(target);
  };
  Session session(options);
  expect_unchanged(session, random_clips(1, 10));
  TORCH_CHECK(seen == options.threads, "the model ran on ", seen.load(), " threads");
}

ModelSpec random_repcodec(const std::vector<int64_t>& strides, const std::vector<int64_t>& dilations) {
  ModelSpec spec{"repcodec", "random", {}, {}};
  spec.settings.set("strides", strides);
  spec.settings.set("dilations", dilations);
  const auto add = [&](const std::string& name, at::IntArrayRef shape) {
    const auto values = at::randn(shape) * 0.4;
    const auto* bytes = static_cast<const uint8_t*>(values.const_data_ptr());
    spec.tensors[name] = {"",          std::make_shared<std::vector<uint8_t>>(bytes, bytes + values.nbytes()),
                          0,           "float32",
                          shape.vec(), values.strides().vec()};
  };
  add("input.weight", {kWidth, kWidth, 3});
  for (size_t block = 0; block < strides.size(); ++block) {
    for (size_t unit = 0; unit < dilations.size(); ++unit) {
      add(c10::str("blocks.", block, ".units.", unit, ".conv1.weight"), {kWidth, kWidth, 3});
      add(c10::str("blocks.", block, ".units.", unit, ".conv2.weight"), {kWidth, kWidth, 1});
    }
    add(c10::str("blocks.", block, ".conv.weight"), {kWidth, kWidth, strides[block] == 1 ? 3 : 2 * strides[block]});
  }
  add("projector.weight", {kWidth, kWidth, 3});
  add("codebook.0", {50, kWidth});
  add("codebook.1", {50, kWidth});
  return spec;
}

void check_streamed_equals_whole(const ModelSpec& spec, c10::Device device) {
  const auto quantizer = load_quantizer(spec, {device}, kWidth);
  for (const int64_t length : {6, 7, 61, 200}) {
    const auto frames = at::randn({length, kWidth}, device);
    const auto whole = quantizer->quantize(Packed::single(frames)).rows;
    for (const int64_t piece : {1, 5, 37}) {
      ContextStream stream;
      std::vector<at::Tensor> tokens;
      for (int64_t start = 0; start < length; start += piece) {
        const auto codes =
            run_streamed({{frames.slice(0, start, start + piece), &stream, start + piece >= length}},
                         quantizer->traits().reach, [&](const Packed& window) { return quantizer->quantize(window); });
        if (codes.front().defined()) tokens.push_back(codes.front());
      }
      expect_close(Packed::join(tokens).rows, whole, 0);
    }
  }
}

}  // namespace

void check_engine(Checks& checks, const std::string& device, int threads) {
  at::manual_seed(2);
  const EngineOptions options{{device}, threads, /*chunking=*/{}, nullptr};
  checks.run(device + ": a batch that runs out of memory is retried smaller", [&] {
    check_out_of_memory(options, "CUDA error: out of memory");
    check_out_of_memory(options, "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`");
  });
  checks.run(device + ": a clip that overflows in fp16 is run again in fp32", [&] { check_overflow(options); });
  if (device != "cpu") {
    checks.run(device + ": the next batch starts before the last is taken", [&] { check_staging(options); });
    checks.run(device + ": no sum is rounded to fewer bits", check_cublas_settings);
  }
  checks.run(device + ": an input that fails takes no companion along", [&] { check_culprit_fails_alone(options); });
  checks.run(device + ": no other thread changes a replica's thread count", [&] { check_thread_count(options); });
  checks.run(device + ": two replicas share one queue", [&] { check_two_replicas(options); });
  checks.run(device + ": RepCodec streamed equals whole",
             [&] { check_streamed_equals_whole(random_repcodec({1, 1}, {1, 1}), device); });
  checks.run(device + ": RepCodec with strides and dilations streamed equals whole",
             [&] { check_streamed_equals_whole(random_repcodec({2, 3}, {1, 3}), device); });
}

}  // namespace speechtok::check
