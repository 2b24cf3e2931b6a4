#include "pack.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>

#include <fstream>
#include <iomanip>
#include <map>

namespace speechtok::check {
namespace {

using Bytes = std::shared_ptr<const std::vector<uint8_t>>;

/// Like the pool of lib/tasks/bench/random-model.ts: ones for the norms' scales, and then uniform noise.
Bytes make_noise() {
  constexpr int64_t kOnes = 1024;
  const auto values = at::empty({5 << 20}).uniform_(-0.035, 0.035, at::detail::createCPUGenerator(1));
  values.narrow(0, 0, kOnes).fill_(1);
  const auto* bytes = static_cast<const uint8_t*>(values.const_data_ptr());
  return std::make_shared<const std::vector<uint8_t>>(bytes, bytes + values.nbytes());
}

class PackReader {
 public:
  explicit PackReader(const std::filesystem::path& file) : folder_(file.parent_path()), input_(file) {
    TORCH_CHECK(input_, file.string(), " can't be read. Write it with test/native/pack.js.");
    input_.exceptions(std::ios::failbit);
  }

  template <typename Item>
  std::vector<Item> list(Item (PackReader::*read)()) {
    std::vector<Item> items(integer());
    for (auto& item : items) item = (this->*read)();
    return items;
  }

  PackedCase packed_case() {
    PackedCase packed;
    packed.name = text();
    packed.max_chunk = integer();
    packed.operations = number();
    packed.takes_16_bits = integer() != 0;
    packed.model.encoder = model();
    for (auto* part : {&packed.model.stats, &packed.model.quantizer, &packed.model.decoder}) {
      if (integer() != 0) *part = model();
    }
    packed.clips = list(&PackReader::array);
    packed.features = list(&PackReader::array);
    packed.tokens = list(&PackReader::array);
    packed.prepared = list(&PackReader::array);
    return packed;
  }

 private:
  double number() {
    double value = 0;
    input_ >> value;
    return value;
  }

  int64_t integer() { return static_cast<int64_t>(number()); }

  std::string text() {
    std::string value;
    input_ >> std::quoted(value);
    return value;
  }

  Settings::Value setting() {
    const std::string kind = text();
    if (kind == "text") return text();
    if (kind == "list") return list(&PackReader::integer);
    return number();
  }

  TensorRef tensor_ref() {
    const std::string file = text();
    if (file.empty() && !noise_) noise_ = make_noise();
    // The elements of a braced list are evaluated in order.
    return {folder_ / file, file.empty() ? noise_ : nullptr, integer(),
            text(),         list(&PackReader::integer),      list(&PackReader::integer)};
  }

  at::Tensor array() {
    static const std::map<std::string, c10::ScalarType> types{
        {"<i2", c10::kShort}, {"<i4", c10::kInt}, {"<i8", c10::kLong}, {"<f4", c10::kFloat}, {"<f8", c10::kDouble}};
    std::ifstream file(folder_ / text(), std::ios::binary);
    file.seekg(integer());
    const auto type = types.at(text());
    const double scale = number();
    const auto values = at::empty(list(&PackReader::integer), at::TensorOptions(type));
    file.read(static_cast<char*>(values.data_ptr()), static_cast<std::streamsize>(values.nbytes()));
    TORCH_CHECK(file,
                "A file of the pack or of its checkout is missing. Keep the two in the same places to each other.");
    return values.to(c10::kFloat) * scale;
  }

  ModelSpec model() {
    ModelSpec spec{text(), folder_ / text(), {}, {}, integer() != 0, {}, text()};
    for (int64_t left = integer(); left > 0; --left) {
      const std::string name = text();
      spec.settings.set(name, setting());
    }
    for (int64_t left = integer(); left > 0; --left) {
      const std::string name = text();
      spec.tensors[name] = tensor_ref();
    }
    return spec;
  }

  std::filesystem::path folder_;
  std::ifstream input_;
  Bytes noise_;
};

}  // namespace

EngineOptions PackedCase::options(const std::string& device, int threads, Precision precision, bool tuned) const {
  const float* speech = clips.front().const_data_ptr<float>();
  return {.devices = {device},
          .threads = threads,
          .chunking = {max_chunk},
          .load = loader_of(model),
          .precision = precision,
          .tuned = tuned,
          .self_check = {.speech = {speech, speech + (tuned && !model.decoder ? clips.front().numel() : 0)}}};
}

std::vector<PackedCase> read_cases(const std::filesystem::path& file) {
  auto cases = PackReader(file).list(&PackReader::packed_case);
  TORCH_CHECK(!cases.empty(), file.string(), " holds no case");
  return cases;
}

}  // namespace speechtok::check
