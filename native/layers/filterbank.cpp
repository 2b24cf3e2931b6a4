#include "layers/filterbank.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/fft_rfft.h>
#include <ATen/ops/hann_window.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/view_as_real.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include "core/interrupt.h"

namespace speechtok::filterbank {
namespace {

constexpr int64_t kTileFrames = 256;

at::Tensor evenly_spaced(double first, double last, int64_t count) {
  return at::linspace(first, last, count, at::TensorOptions(c10::kDouble));
}

/// Band m rises from edges[m] to edges[m + 1] and falls to edges[m + 2]. Returns [bins, bands].
at::Tensor triangles(const at::Tensor& bins, const at::Tensor& edges) {
  const auto lower = edges.slice(0, 0, -2);
  const auto peak = edges.slice(0, 1, -1);
  const auto upper = edges.slice(0, 2);
  const auto bin = bins.unsqueeze(1);
  return at::minimum((bin - lower) / (peak - lower), (upper - bin) / (upper - peak)).clamp_min(0);
}

/// windows: [frames, kWindow]. Returns [frames, bands].
at::Tensor energies(const at::Tensor& windows, const at::Tensor& filters) {
  const auto parts = at::view_as_real(at::fft_rfft(windows, 2 * (filters.size(0) - 1))).square();
  return (parts.select(2, 0) + parts.select(2, 1)).mm(filters);
}

/// Frame f is the window that starts at sample f * kHop - lead, the clip being mirrored at its ends.
/// `transform` maps [frames, kWindow] to [frames, bands].
void replace_with_frames(Buffer<float>& clip, int64_t frames, int64_t lead, int64_t bands,
                         const std::function<at::Tensor(const at::Tensor&)>& transform) {
  TORCH_CHECK(kTileFrames * bands <= kTileFrames * kHop - lead, "a tile would overwrite samples that are still needed");
  const std::span<float> values = clip.span();
  const int64_t last = std::ssize(values) - 1;
  for (int64_t first = 0; first < frames; first += kTileFrames) {
    check_interrupt();
    const int64_t count = std::min(kTileFrames, frames - first);
    const auto samples = at::empty({(count - 1) * kHop + kWindow}, at::TensorOptions(c10::kDouble));
    int64_t position = first * kHop - lead;
    for (double& sample : std::span(samples.mutable_data_ptr<double>(), samples.numel())) {
      sample = values[last - std::abs(last - std::abs(position++))];
    }
    const auto tile = transform(samples.unfold(0, kWindow, kHop)).to(c10::kFloat).contiguous();
    std::copy_n(tile.const_data_ptr<float>(), count * bands, values.begin() + first * bands);
  }
  clip.truncate(frames * bands);
}

void standardize_bands(std::span<float> values) {
  constexpr size_t kBands = Kaldi::kBands;
  const double frames = static_cast<double>(values.size()) / kBands;
  std::array<double, kBands> means{};
  std::array<double, kBands> scales{};
  for (size_t index = 0; index < values.size(); ++index) means[index % kBands] += values[index];
  for (double& mean : means) mean /= frames;
  const auto deviation = [&](size_t index) { return values[index] - means[index % kBands]; };
  for (size_t index = 0; index < values.size(); ++index) scales[index % kBands] += deviation(index) * deviation(index);
  for (double& scale : scales) scale = 1 / std::sqrt(scale / (frames - 1) + 1e-7);
  for (size_t index = 0; index < values.size(); ++index)
    values[index] = static_cast<float>(deviation(index) * scales[index % kBands]);
}

}  // namespace

Whisper::Whisper(int64_t bands) : window_(at::hann_window(kWindow, at::TensorOptions(c10::kDouble))) {
  // Slaney's scale is linear up to 1000 Hz, which is 15 mel, and logarithmic above.
  const double log_step = std::log(6.4) / 27;
  const auto mels = evenly_spaced(0, 15 + std::log(kSampleRate / 2000.0) / log_step, bands + 2);
  const auto edges = (mels * 200 / 3).where(mels < 15, ((mels - 15) * log_step).exp() * 1000);
  const auto widths = edges.slice(0, 2) - edges.slice(0, 0, -2);
  filters_ = triangles(evenly_spaced(0, kSampleRate / 2.0, kWindow / 2 + 1), edges) * 2 / widths;
}

void Whisper::operator()(Buffer<float>& clip) const {
  const int64_t frames = static_cast<int64_t>(clip.size()) / kHop;
  replace_with_frames(clip, frames, /*lead=*/kWindow / 2, filters_.size(1), [&](const at::Tensor& windows) {
    return energies(windows * window_, filters_).clamp_min(1e-10).log10();
  });
  const float floor = std::ranges::max(clip.span()) - 8;
  for (float& value : clip.span()) value = (std::max(value, floor) + 4) / 4;
}

Kaldi::Kaldi() {
  constexpr int64_t kBins = 257;
  constexpr double kFullScale = 32768;  // Kaldi works on 16-bit integers.
  window_ = at::hann_window(kWindow, /*periodic=*/false, at::TensorOptions(c10::kDouble)).pow(0.85) * kFullScale;
  // These triangles are straight in mel, not in hertz.
  const auto mel = [](const at::Tensor& hertz) { return (hertz / 700).log1p() * 1127; };
  const auto ends = mel(evenly_spaced(20, kSampleRate / 2.0, 2));
  filters_ = triangles(mel(evenly_spaced(0, kSampleRate / 2.0, kBins)),
                       evenly_spaced(ends[0].item<double>(), ends[1].item<double>(), kBands + 2));
}

void Kaldi::operator()(Buffer<float>& clip) const {
  log_energies(clip);
  standardize_bands(clip.span());
}

void Kaldi::log_energies(Buffer<float>& clip) const {
  const int64_t frames = (static_cast<int64_t>(clip.size()) - kWindow) / kHop + 1;
  replace_with_frames(clip, frames, /*lead=*/0, kBands, [&](const at::Tensor& windows) {
    const auto centred = windows - windows.mean(/*dim=*/1, /*keepdim=*/true);
    const auto previous = at::cat({centred.slice(1, 0, 1), centred.slice(1, 0, -1)}, /*dim=*/1);
    const auto emphasised = centred.sub(previous, /*alpha=*/0.97);
    return energies(emphasised * window_, filters_).clamp_min(std::numeric_limits<float>::epsilon()).log();
  });
}

}  // namespace speechtok::filterbank
