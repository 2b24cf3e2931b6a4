// Values that transformers' SeamlessM4TFeatureExtractor gives for a signal that needs no file.

#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>

#include "checks.h"
#include "layers/filterbank.h"
#include "session.h"

namespace speechtok::check {

void check_filterbank(Checks& checks) {
  checks.run("the Kaldi filterbank's test vector", [] {
    const auto n = at::arange(16080, at::TensorOptions(c10::kLong));
    const auto signal = (0.5 * ((n * n + 7 * n).remainder(2003).to(c10::kDouble) / 2003 - 0.5)).to(c10::kFloat);
    auto frames = prepared(signal, filterbank::Kaldi()).view({99, 80});
    const auto expect = [&](int64_t frame, int64_t band, double value) {
      expect_close(frames[frame].narrow(0, band, 1), at::tensor(value), 2e-5);
    };
    expect(0, 0, -0.21614);
    expect(0, 79, 0.34084);
    expect(1, 0, -0.10761);
    expect(1, 79, 0.07976);
    expect(98, 0, 0.97781);
    expect(98, 79, -0.01974);
    frames = prepared(signal, [](Buffer<float>& clip) { filterbank::Kaldi().log_energies(clip); }).view({99, 80});
    expect(0, 0, 13.80858);
    expect(0, 40, 22.00099);
    expect(0, 79, 25.21167);
    expect(98, 0, 15.63857);
    expect(98, 40, 22.73800);
    expect(98, 79, 24.90387);
  });
}

}  // namespace speechtok::check
