#include "check/pack.h"

#include <fstream>
#include <iomanip>

#include "core/weights.h"

namespace speechtok::check {
namespace {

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
    packed.model.encoder = model();
    for (ModelSpec& part : list(&PackReader::model)) {
      (part.family == "stats" ? packed.model.stats : packed.model.quantizer) = std::move(part);
    }
    packed.clips = list(&PackReader::tensor);
    packed.features = list(&PackReader::tensor);
    packed.tokens = list(&PackReader::tensor);
    packed.prepared = list(&PackReader::tensor);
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

  // The elements of a braced list are evaluated in order.
  TensorRef tensor_ref() {
    return {folder_ / text(), nullptr, integer(), text(), list(&PackReader::integer), list(&PackReader::integer)};
  }

  at::Tensor tensor() { return read_tensor(tensor_ref()); }

  ModelSpec model() {
    ModelSpec spec{text(), folder_ / text(), {}, {}};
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
};

}  // namespace

std::vector<PackedCase> read_cases(const std::filesystem::path& file) {
  auto cases = PackReader(file).list(&PackReader::packed_case);
  TORCH_CHECK(!cases.empty(), file.string(), " holds no case");
  return cases;
}

}  // namespace speechtok::check
