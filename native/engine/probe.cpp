#include "engine/probe.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>

#include <array>
#include <cmath>
#include <limits>
#include <random>

#include "engine/batch.h"
#include "ops/tuning.h"

namespace speechtok {
namespace {

constexpr std::array<int64_t, 2> kCutFrames{150, 97};
constexpr std::array<int64_t, 8> kUtteranceSeconds{14, 3, 9, 5, 12, 2, 8, 7};
constexpr int kNoiseDraws = 4;
constexpr double kMagnification = 4;

Failure gives_nan() {
  return Failure("MODEL_INVALID", "This model gives NaN or infinity for ordinary speech, even in fp32 on the CPU. ",
                 "Download it again, or use an earlier checkpoint of its training.");
}

at::Tensor tokens_of(const Model& model, const at::Tensor& features) {
  return compute_whole(model, Task::kQuantize, {features}).front().tokens;
}

at::Tensor cut_of(std::span<const float> speech, const EncoderTraits& encoder, size_t index) {
  // With half a hop more, a filterbank gives an odd number of frames, which its encoders treat apart.
  const int64_t odd_part = encoder.spectral && index == 1 ? encoder.hop / 2 : 0;
  const int64_t wanted = encoder.min_samples + (kCutFrames.at(index) - 1) * encoder.hop + odd_part;
  const int64_t samples = std::min(wanted, encoder.most_chunk_samples.value_or(wanted));
  const auto clip = at::tensor(at::ArrayRef(speech.data(), speech.size()));
  const int64_t start = static_cast<int64_t>(index) * clip.size(0) / 2;
  return clip.repeat(ops::divide_up(start + samples, clip.size(0))).narrow(0, start, samples);
}

/// Moves each value to the next float32 above or below it.
void round_another_way(Buffer<float>& values) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): every run must come to the same limit.
  for (float& value : values.span()) value = std::nextafter(value, random() % 2 == 0 ? 0 : 2 * value);
}

double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  TORCH_CHECK(actual.sizes() == expected.sizes(), "expected the shape ", expected.sizes(), ", got ", actual.sizes());
  const auto length = [](const at::Tensor& values) { return values.to(c10::kDouble).norm().item<double>(); };
  const double error = length(actual - expected) / std::max(length(expected), std::numeric_limits<double>::min());
  return std::isfinite(error) ? error : std::numeric_limits<double>::quiet_NaN();
}

double share_differing(const at::Tensor& actual, const at::Tensor& expected) {
  return actual.ne(expected).to(c10::kDouble).mean().item<double>();
}

/// Each draw of noise is added and also taken away, so that a near tie falls the other way in one of the two.
at::Tensor find_firm_tokens(const Model& model, const at::Tensor& features, const at::Tensor& tokens, double margin) {
  const auto random = at::detail::createCPUGenerator(1);
  const auto spread = features.square().mean().sqrt() * margin;
  std::vector<at::Tensor> disturbed;
  for (int draw = 0; draw < kNoiseDraws; ++draw) {
    const auto noise = at::randn(features.sizes(), random) * spread;
    disturbed.insert(disturbed.end(), {features + noise, features - noise});
  }
  auto firm = at::ones_like(tokens, c10::kBool);
  for (const Output& output : compute_whole(model, Task::kQuantize, disturbed)) firm &= output.tokens.eq(tokens);
  return firm;
}

std::vector<at::Tensor> repeated(const std::vector<at::Tensor>& tensors, int64_t copies) {
  std::vector<at::Tensor> all;
  for (int64_t copy = 0; copy < copies; ++copy) all.insert(all.end(), tensors.begin(), tensors.end());
  return all;
}

}  // namespace

std::vector<at::Tensor> Probe::two_cuts(std::span<const float> speech, const EncoderTraits& encoder) {
  return {cut_of(speech, encoder, 0), cut_of(speech, encoder, 1)};
}

std::vector<at::Tensor> Probe::utterances(std::span<const float> speech, const EncoderTraits& encoder) {
  const auto all = at::tensor(at::ArrayRef(speech.data(), speech.size()));
  std::vector<at::Tensor> cuts;
  for (int64_t start = 0;; start += cuts.back().size(0)) {
    const int64_t wanted = kUtteranceSeconds.at(cuts.size() % kUtteranceSeconds.size()) * encoder.sample_rate;
    const int64_t samples =
        std::max(encoder.min_samples, std::min(wanted, encoder.most_chunk_samples.value_or(wanted)));
    if (start + samples > all.size(0)) return cuts;
    cuts.push_back(all.narrow(0, start, samples));
  }
}

Probe::Probe(const Model& reference, std::vector<at::Tensor> cuts)
    : compares_tokens_(reference.encoder->traits().gives_tokens), cuts_(std::move(cuts)) {
  for (const auto& cut : cuts_) {
    const Output output = compute_whole(reference, Task::kExtractFeatures, {cut}).front();
    if (!output.is_finite()) throw gives_nan();
    features_.push_back(output.frames);
    if (reference.quantizer) tokens_.push_back(tokens_of(reference, output.frames));
  }
}

void Probe::find_ties(const Model& reference, double tie_margin) {
  if (compares_tokens_) return;
  const auto rounded = compute_whole(reference, Task::kExtractFeatures, cuts_, round_another_way);
  for (size_t index = 0; index < cuts_.size(); ++index) {
    const double error = relative_error(rounded[index].frames, features_[index]);
    if (std::isnan(error)) throw gives_nan();
    sensitivity_ = std::max(sensitivity_, error);
    if (reference.quantizer) firm_.push_back(find_firm_tokens(reference, features_[index], tokens_[index], tie_margin));
  }
}

// A minute has too few near ties to count them well. But while errors are small, the tokens that they change grow in
// proportion to them. So each error is also tried several times as large, in both directions.
Probe::Loss Probe::loss(const Model& model) const {
  std::vector<at::Tensor> features;
  double tokens = 0;
  double changed = 0;
  double changed_by_larger = 0;
  for (size_t index = 0; index < cuts_.size(); ++index) {
    features.push_back(compute_whole(model, Task::kExtractFeatures, {cuts_[index]}).front().frames);
    if (!model.quantizer) continue;
    const auto count_changed = [&](const at::Tensor& frames) {
      return tokens_of(model, frames).ne(tokens_[index]).sum().item<double>();
    };
    tokens += static_cast<double>(tokens_[index].numel());
    changed += count_changed(features.back());
    if (compares_tokens_) continue;
    const auto larger = (features.back() - features_[index]) * kMagnification;
    changed_by_larger += count_changed(features_[index] + larger) + count_changed(features_[index] - larger);
  }
  const double error = relative_error(at::cat(features), at::cat(features_));
  if (std::isnan(error)) return {error, error, error};
  if (tokens == 0) return {.features = error};
  return {error, changed / tokens, (compares_tokens_ ? changed : changed_by_larger / (2 * kMagnification)) / tokens};
}

Probe::Deviation Probe::measure(const Model& model, int64_t batch_frames) const {
  for (int64_t copies = std::max<int64_t>(1, batch_frames / (kCutFrames[0] + kCutFrames[1]));; copies /= 2) {
    try {
      return measure_copies(model, copies);
    } catch (...) {
      if (copies == 1 || Error::current().code != "OUT_OF_MEMORY") throw;
    }
  }
}

Probe::Deviation Probe::measure_copies(const Model& model, int64_t copies) const {
  Deviation deviation;
  const auto encoded = compute_whole(model, Task::kExtractFeatures, repeated(cuts_, copies));
  for (size_t index = 0; index < encoded.size(); ++index) {
    const double error =
        (compares_tokens_ ? share_differing : relative_error)(encoded[index].frames, features_[index % cuts_.size()]);
    if (std::isnan(error)) return {.features = error};
    deviation.features = std::max(deviation.features, error);
  }
  if (!model.quantizer || compares_tokens_) return deviation;
  // The quantizer gets the CPU's features, so that the encoder's rounding can't be mistaken for a fault of its own.
  const auto quantized = compute_whole(model, Task::kQuantize, repeated(features_, copies));
  for (size_t index = 0; index < quantized.size(); ++index) {
    if (!quantized[index].is_finite()) return {.features = std::numeric_limits<double>::quiet_NaN()};
    const size_t cut = index % cuts_.size();
    deviation.firm_tokens += (quantized[index].tokens.ne(tokens_[cut]) & firm_[cut]).sum().item<int64_t>();
  }
  return deviation;
}

}  // namespace speechtok
