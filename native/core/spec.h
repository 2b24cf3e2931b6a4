#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "core/failure.h"

namespace speechtok {

/// Where a tensor lies. lib/io/tensor.ts defines this record, and has checked that it lies within its file.
struct TensorRef {
  std::string file;
  std::shared_ptr<const std::vector<uint8_t>> bytes;  // Stands in for the file where it had to be decompressed.
  int64_t byte_offset = 0;
  std::string dtype;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
};

class Settings {
 public:
  /// Flags are the numbers 0 and 1.
  using Value = std::variant<double, std::string, std::vector<int64_t>>;

  void set(const std::string& name, Value value) { values_[name] = std::move(value); }

  bool has(const std::string& name) const { return values_.contains(name); }
  double number(const std::string& name) const { return get<double>(name); }
  int64_t integer(const std::string& name) const { return static_cast<int64_t>(number(name)); }
  bool flag(const std::string& name) const { return number(name) != 0; }
  const std::string& text(const std::string& name) const { return get<std::string>(name); }
  const std::vector<int64_t>& integers(const std::string& name) const { return get<std::vector<int64_t>>(name); }

 private:
  template <typename Type>
  const Type& get(const std::string& name) const {
    const auto found = values_.find(name);
    const Type* value = found == values_.end() ? nullptr : std::get_if<Type>(&found->second);
    if (value == nullptr) throw Failure("INTERNAL", "The model setting ", name, " is missing or of the wrong type.");
    return *value;
  }

  std::map<std::string, Value> values_;
};

struct ModelSpec {
  std::string family;
  std::string path;
  Settings settings;
  std::map<std::string, TensorRef> tensors;
  bool is_program = false;         // Whether `path` is a program that holds its own weights, as TorchScript does.
  std::vector<ModelSpec> parts{};  // For a model that is made of others.
  std::string graph{};             // For a model from torch.export. See Note [Graph text] in programs/graph.h.
};

}  // namespace speechtok
