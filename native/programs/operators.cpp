// Which of ATen's operators a graph may call, and how it calls them. The dispatcher trusts the types on its stack, so
// each argument is checked against the operator's schema.

#include "programs/operators.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "core/failure.h"

namespace speechtok::programs {
namespace {

/// No operator may have one of these in its name. They reach files or other state, take memory on trust, or work on
/// tensors that are not dense.
constexpr auto kBarredWords = std::to_array<std::string_view>(
    {"from_file", "_print",     "_cufft_",        "record_stream", "pin_memory",   "requires_grad", "retain_grad",
     "backward",  "_test_",     "_foobar",        "_debug",        "set_data",     "::set",         "resize",
     "unsafe",    "_sobol_",    "_reshape_alias", "sparse",        "nested",       "jagged",        "mkldnn",
     "cudnn",     "miopen",     "fbgemm",         "::quantize",    "_quantized",   "pack",          "_dual",
     "_fw_",      "zerotensor", "_lazy_clone",    "_fused_",       "_from_tensor", "_copy_from",    "_functional_"});

/// These pure operators have a barred word all the same.
constexpr auto kExcepted = std::to_array<std::string_view>({"aten::_unsafe_view", "aten::_fused_rms_norm"});

/// These may give back their first argument or a view of it, though their schemas do not say so.
constexpr auto kUndeclaredViews = std::to_array<std::string_view>(
    {"dropout", "type_as", "_unsafe_view", "einsum", "atleast_", "broadcast_tensors", "meshgrid", "sum_to_size"});

bool has_any(std::string_view name, std::span<const std::string_view> words) {
  return std::ranges::any_of(words, [name](std::string_view word) { return name.find(word) != name.npos; });
}

std::optional<c10::OperatorHandle> find_operator(const std::string& op) {
  const size_t dot = op.find('.');
  return c10::Dispatcher::singleton().findSchema({op.substr(0, dot), dot == op.npos ? "" : op.substr(dot + 1)});
}

/// Types and layouts travel as integers, and ATen takes any integer on trust.
bool is_in_range(int64_t value, c10::TypeKind kind) {
  const auto type = static_cast<c10::ScalarType>(value);
  if (kind == c10::TypeKind::ScalarTypeType) return value >= 0 && value < 16 && !c10::isQIntType(type);
  if (kind == c10::TypeKind::MemoryFormatType) return value >= 0 && value < 4;
  return kind != c10::TypeKind::LayoutType || value == static_cast<int64_t>(c10::kStrided);
}

/// real_type tells apart the things that `type` calls integers. length: that of a list for which one item may stand.
c10::IValue converted(const c10::IValue& value, const c10::TypePtr& type, const c10::TypePtr& real_type, int length) {
  using enum c10::TypeKind;
  const auto kind = type->kind();
  if (kind == OptionalType) {
    return value.isNone() ? value : converted(value, type->containedType(0), real_type->containedType(0), length);
  }
  if (kind == ListType && (value.isList() || length > 0)) {
    c10::impl::GenericList list(type->containedType(0));
    for (const auto& item : value.isList() ? value.toListRef().vec() : std::vector(length, value)) {
      list.push_back(converted(item, type->containedType(0), real_type->containedType(0), 0));
    }
    return list;
  }
  // Python lets a number stand for a tensor, as in `x + 1`, and so do exported graphs.
  if (kind == TensorType && value.isScalar()) return at::native::wrapped_scalar_tensor(value.toScalar());
  if (kind == FloatType && value.isScalar()) return value.toScalar().toDouble();
  const bool fits = (kind == TensorType && value.isTensor() && value.toTensor().defined()) ||
                    (kind == IntType && value.isInt() && is_in_range(value.toInt(), real_type->kind())) ||
                    (kind == BoolType && value.isBool()) || (kind == NumberType && value.isScalar()) ||
                    (kind == StringType && value.isString()) || (kind == DeviceObjType && value.isDevice());
  TORCH_CHECK(fits, "an argument of type ", real_type->str(), " is given another kind of value (", value.tagKind(),
              ")");
  return value;
}

c10::IValue converted(const c10::IValue& value, const c10::Argument& argument) {
  return converted(value, argument.type(), argument.real_type(), argument.N().value_or(0));
}

void put_in_order(Step& step, const c10::FunctionSchema& schema) {
  for (const auto& name : step.names) {
    TORCH_CHECK(schema.argumentIndexWithName(name), step.op, " has no argument named ", name, " in this libtorch");
  }
  std::vector<std::string> names;
  std::vector<Operand> arguments;
  for (const c10::Argument& argument : schema.arguments()) {
    const size_t given = std::ranges::find(step.names, argument.name()) - step.names.begin();
    const auto& fallback = argument.default_value();
    TORCH_CHECK(given < step.names.size() || fallback, step.op, " is not given its argument ", argument.name());
    names.push_back(argument.name());
    arguments.push_back(given < step.names.size() ? step.arguments[given] : Operand{fallback.value_or(c10::IValue())});
  }
  step.names = std::move(names);
  step.arguments = std::move(arguments);
}

const Operand* find_argument(const Step& step, std::initializer_list<std::string_view> names) {
  const auto found = std::ranges::find_first_of(step.names, names);
  return found == step.names.end() ? nullptr : &step.arguments[found - step.names.begin()];
}

/// Whether there is such an argument, and it is always false, zero or None.
bool is_off(const Step& step, std::initializer_list<std::string_view> names) {
  const Operand* argument = find_argument(step, names);
  if (argument == nullptr || argument->slot || argument->items) return false;
  const c10::IValue& value = argument->constant;
  return value.isNone() ? !step.op.starts_with("aten::native_dropout") : value.isScalar() && !value.toScalar().toBool();
}

void require_pure(const Step& step, const c10::OperatorHandle& handle, const std::string& path) {
  const std::string& name = handle.schema().name();
  // That tag is on the operators of ATen itself, and on nothing that another library has added under its name.
  if (!handle.hasTag(at::Tag::pt2_compliant_tag) || (has_any(name, kBarredWords) && !has_any(name, kExcepted))) {
    throw Failure("MODEL_UNSUPPORTED", path, " calls ", step.op, ", which is not a pure function of dense tensors. ",
                  "Take that call out of forward, and export again.");
  }
  const bool is_evaluating = is_off(step, {"train", "training", "use_input_stats"});
  const bool is_dropout = name.find("dropout") != name.npos;
  const bool drops_nothing = is_off(step, {"dropout", "dropout_p"}) || (is_dropout && is_off(step, {"p"}));
  if (handle.hasTag(at::Tag::nondeterministic_seeded) && !is_evaluating && !drops_nothing) {
    throw Failure("MODEL_UNSUPPORTED", path, " draws random numbers in ", step.op, ", so its tokens would change ",
                  "from run to run. Call eval() on the model, take any noise out of forward, and export again.");
  }
  const bool may_train = find_argument(step, {"training", "use_input_stats"}) != nullptr && !is_evaluating;
  if (may_train && find_argument(step, {"running_mean"}) != nullptr && !is_off(step, {"running_mean"})) {
    throw Failure("MODEL_UNSUPPORTED", path, " updates its running statistics in ", step.op,
                  ". Call eval() on the model, and export again.");
  }
}

}  // namespace

void bind_to_aten(Step& step, const std::string& path) {
  const auto handle = find_operator(step.op);
  if (!handle) {
    throw Failure("MODEL_UNSUPPORTED", path, " calls ", step.op, ", which this libtorch does not have. ",
                  "Export it with the version of PyTorch that `speechtok doctor` names.");
  }
  const c10::FunctionSchema& schema = handle->schema();
  put_in_order(step, schema);
  require_pure(step, *handle, path);
  TORCH_CHECK(step.results.size() == schema.returns().size(), step.op, " has another number of results");
  for (size_t index = 0; index < step.arguments.size(); ++index) {
    const c10::AliasInfo* alias = schema.arguments()[index].alias_info();
    const bool is_shared = alias != nullptr || has_any(schema.name(), kUndeclaredViews);
    step.arguments[index].for_each_slot([&](size_t slot) {
      if (is_shared) step.shared_slots.push_back(slot);
      if (alias != nullptr && alias->isWrite()) step.written_slots.push_back(slot);
    });
  }
  step.run = [handle = *handle](torch::jit::Stack& stack) {
    const auto& arguments = handle.schema().arguments();
    for (size_t index = 0; index < stack.size(); ++index) stack[index] = converted(stack[index], arguments[index]);
    handle.callBoxed(stack);
  };
}

c10::IValue argument_of(const Step& step, size_t index, const c10::IValue& value) {
  const auto handle = find_operator(step.op);
  return handle ? converted(value, handle->schema().arguments().at(index)) : value;
}

}  // namespace speechtok::programs
