#include "core/weights.h"

#include <ATen/ops/empty.h>

#include <cstring>
#include <fstream>

#include "core/interrupt.h"

namespace speechtok {
namespace {

c10::ScalarType scalar_type(const std::string& name) {
  static const std::map<std::string, c10::ScalarType> types{{"float32", c10::kFloat},
                                                            {"float64", c10::kDouble},
                                                            {"float16", c10::kHalf},
                                                            {"bfloat16", c10::kBFloat16},
                                                            {"uint8", c10::kByte},
                                                            {"int8", c10::kChar},
                                                            {"int16", c10::kShort},
                                                            {"int32", c10::kInt},
                                                            {"int64", c10::kLong},
                                                            {"bool", c10::kBool},
                                                            {"complex64", c10::kComplexFloat},
                                                            {"complex128", c10::kComplexDouble}};
  if (!types.contains(name)) throw Failure("INTERNAL", "Tensors of type ", name, " can't be read.");
  return types.at(name);
}

int64_t elements_spanned(const TensorRef& ref) {
  int64_t last = 0;
  for (size_t axis = 0; axis < ref.shape.size(); ++axis) {
    if (ref.shape[axis] == 0) return 0;
    last += (ref.shape[axis] - 1) * ref.strides.at(axis);
  }
  return last + 1;
}

void fill(const at::Tensor& storage, const TensorRef& ref) {
  if (ref.bytes) {
    TORCH_CHECK(ref.byte_offset >= 0 && ref.byte_offset + storage.nbytes() <= ref.bytes->size());
    std::memcpy(storage.data_ptr(), ref.bytes->data() + ref.byte_offset, storage.nbytes());
    return;
  }
  // Read, not mapped: a file that is replaced or cut while we run must give an error, never a SIGBUS.
  std::ifstream file(ref.file, std::ios::binary);
  file.seekg(ref.byte_offset);
  if (!file.read(static_cast<char*>(storage.data_ptr()), static_cast<std::streamsize>(storage.nbytes()))) {
    throw Failure("MODEL_INVALID", ref.file, " could not be read to its end. Check the file, or download it again.");
  }
}

}  // namespace

at::Tensor read_as_stored(const TensorRef& ref) {
  const auto storage = at::empty({elements_spanned(ref)}, at::TensorOptions(scalar_type(ref.dtype)));
  fill(storage, ref);
  return storage.as_strided(ref.shape, ref.strides);
}

at::Tensor read_tensor(const TensorRef& ref) {
  return read_as_stored(ref).to(c10::kFloat).contiguous();
}

at::Tensor Weights::read(const std::string& name) const {
  check_interrupt();
  if (held_ != nullptr) return held_->at(prefix_ + name);
  const auto found = spec_->tensors.find(prefix_ + name);
  if (found == spec_->tensors.end()) {
    throw Failure("MODEL_INVALID", spec_->path, " lacks the tensor ", prefix_, name, ". Download it again.");
  }
  const auto tensor = read_tensor(found->second);
  if (!tensor.sum().isfinite().item<bool>()) {
    throw Failure("MODEL_INVALID", spec_->path, " holds NaN or infinite weights in ", prefix_, name,
                  ". Download it again, or use an earlier checkpoint of its training.");
  }
  return tensor.to(target_.device);
}

at::Tensor Weights::read_folded_weight() const {
  if (has("weight")) return read("weight");
  const auto direction = read("weight_v");
  const auto magnitude = read("weight_g");
  // There is one norm for each magnitude: by output in a codec, and by kernel tap in wav2vec 2.0.
  return direction * (magnitude / direction.square().sum_to_size(magnitude.sizes()).sqrt());
}

}  // namespace speechtok
