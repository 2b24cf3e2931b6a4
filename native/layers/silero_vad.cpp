#include "layers/silero_vad.h"

#include <ATen/ops/addmv.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>

#include <array>
#include <cmath>
#include <string>

#include "core/interrupt.h"
#include "ops/tuning.h"

namespace speechtok {
namespace {

constexpr int64_t kVadWindow = 512;
constexpr int64_t kVadContext = 64;
constexpr int64_t kVadFrame = 256;
constexpr int64_t kVadHop = 128;
constexpr int64_t kVadBins = 129;
constexpr int64_t kVadWidth = 128;
constexpr std::array<int64_t, 4> kVadStrides = {1, 2, 2, 1};
/// Only the LSTM depends on earlier windows, so the rest runs on this many at once, which fit in the CPU's cache.
constexpr int64_t kWindowsAtOnce = 128;

/// A convolution as one product, whose input is the frames under the kernel side by side.
ops::Linear as_product(const Weights& weights) {
  return {weights.read("weight").transpose(1, 2).flatten(1).contiguous(), weights.read_optional("bias"),
          weights.target()};
}

float logistic(float x) {
  return 1 / (1 + std::exp(-x));
}

/// This form takes a third of the time of std::tanh, and is as exact as the model needs.
float tanh_by_exp(float x) {
  return 2 * logistic(2 * x) - 1;
}

}  // namespace

SileroVad::SileroVad(const Weights& weights)
    : spectrum_(as_product(weights.scope("stft_conv"))),
      input_gates_(weights.read("lstm_cell.weight_ih"),
                   weights.read("lstm_cell.bias_ih") + weights.read("lstm_cell.bias_hh"), weights.target()),
      hidden_gates_(weights.read("lstm_cell.weight_hh")),
      output_(as_product(weights.scope("final_conv"))),
      waiting_(kVadContext),
      hidden_(at::zeros({kVadWidth})),
      cell_(kVadWidth) {
  for (size_t layer = 1; layer <= kVadStrides.size(); ++layer) {
    convolutions_.push_back(as_product(weights.scope("conv" + std::to_string(layer))));
  }
}

void SileroVad::add(std::span<const float> samples) {
  constexpr size_t kFull = kVadContext + kWindowsAtOnce * kVadWindow;
  while (!samples.empty()) {
    const auto piece = samples.first(std::min(samples.size(), kFull - waiting_.size()));
    waiting_.insert(waiting_.end(), piece.begin(), piece.end());
    samples = samples.subspan(piece.size());
    if (waiting_.size() == kFull) run(kWindowsAtOnce);
  }
}

Buffer<float> SileroVad::finish() {
  const int64_t windows = ops::divide_up(std::ssize(waiting_) - kVadContext, kVadWindow);
  waiting_.resize(kVadContext + windows * kVadWindow);
  if (windows > 0) run(windows);
  return std::move(probabilities_);
}

void SileroVad::run(int64_t windows) {
  check_interrupt();
  const auto samples = at::from_blob(waiting_.data(), {std::ssize(waiting_)});
  const auto inputs = input_gates_(embed(samples.unfold(0, kVadContext + kVadWindow, kVadWindow)));
  waiting_.erase(waiting_.begin(), waiting_.end() - kVadContext);

  const auto outputs = at::empty({windows, kVadWidth});
  auto gates = at::empty({4 * kVadWidth});
  const std::span gate(gates.const_data_ptr<float>(), gates.numel());
  for (int64_t window = 0; window < windows; ++window) {
    at::addmv_out(gates, inputs[window], hidden_gates_, hidden_);
    hidden_ = outputs[window];
    const std::span hidden(hidden_.mutable_data_ptr<float>(), kVadWidth);
    // The gates are in the order input, forget, cell, output.
    for (int64_t unit = 0; unit < kVadWidth; ++unit) {
      cell_[unit] = logistic(gate[kVadWidth + unit]) * cell_[unit] +
                    logistic(gate[unit]) * tanh_by_exp(gate[2 * kVadWidth + unit]);
      hidden[unit] = logistic(gate[3 * kVadWidth + unit]) * tanh_by_exp(cell_[unit]);
    }
  }
  const auto speech = output_(outputs.relu()).sigmoid().contiguous();
  probabilities_.append(std::span(speech.const_data_ptr<float>(), windows));
}

at::Tensor SileroVad::embed(const at::Tensor& windows) const {
  const int64_t count = windows.size(0);
  const auto mirrored = windows.slice(/*dim=*/1, -kVadContext - 1, -1).flip(1);
  const auto frames = at::cat({windows, mirrored}, /*dim=*/1).unfold(1, kVadFrame, kVadHop);
  const auto parts = spectrum_(frames.reshape({-1, kVadFrame})).square_().view({count, -1, 2, kVadBins});
  auto x = (parts.select(2, 0) + parts.select(2, 1)).sqrt_();  // [count, frames, channels]
  for (size_t layer = 0; layer < convolutions_.size(); ++layer) {
    const int64_t channels = x.size(2);
    const auto padded = at::constant_pad_nd(x, {0, 0, 1, 1}).flatten(1);
    const auto under_kernel = padded.unfold(1, 3 * channels, kVadStrides.at(layer) * channels);
    x = convolutions_[layer](under_kernel.reshape({-1, 3 * channels}).contiguous()).relu_();
    x = x.view({count, -1, x.size(1)});
  }
  return x.view({count, kVadWidth});
}

}  // namespace speechtok
