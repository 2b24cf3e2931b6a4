#include "programs/graph.h"

#include <cstdlib>
#include <iomanip>
#include <sstream>

namespace speechtok::programs {
namespace {

class GraphText {
 public:
  GraphText(const std::string& text, c10::Device device) : input_(text), device_(device) {
    input_.exceptions(std::ios::failbit);
  }

  std::string word() {
    std::string value;
    input_ >> std::quoted(value);
    return value;
  }

  int64_t integer() {
    int64_t value = 0;
    input_ >> value;
    return value;
  }

  std::vector<Operand> operands() {
    std::vector<Operand> items(integer());
    for (Operand& item : items) item = operand();
    return items;
  }

  Operand operand() {
    const std::string kind = word();
    if (kind == "slot") return {.slot = integer()};
    if (kind == "list") return {.items = operands()};
    if (kind == "int") return {integer()};
    if (kind == "bool") return {integer() != 0};
    // A stream would not read Infinity or NaN.
    if (kind == "float") return {std::strtod(word().c_str(), nullptr)};
    if (kind == "text") return {word()};
    return kind == "device" ? Operand{device_} : Operand{};
  }

 private:
  std::istringstream input_;
  c10::Device device_;
};

std::vector<size_t> slots_in(const std::vector<Operand>& operands) {
  std::vector<size_t> slots;
  for (const Operand& operand : operands) operand.for_each_slot([&](size_t slot) { slots.push_back(slot); });
  return slots;
}

}  // namespace

c10::IValue Operand::value(const std::function<c10::IValue(size_t)>& value_of_slot) const {
  if (slot) return value_of_slot(*slot);
  if (!items) return constant;
  c10::impl::GenericList list(c10::AnyType::get());
  for (const Operand& item : *items) list.push_back(item.value(value_of_slot));
  return list;
}

void Operand::for_each_slot(const std::function<void(size_t)>& visit) const {
  if (slot) visit(*slot);
  if (!items) return;
  for (const Operand& item : *items) item.for_each_slot(visit);
}

std::vector<size_t> Step::slots_read() const {
  return slots_in(arguments);
}

std::vector<size_t> Step::slots_made() const {
  return slots_in(results);
}

Graph::Graph(const std::string& text, c10::Device device) {
  GraphText input(text, device);
  steps.resize(input.integer());
  for (Step& step : steps) {
    step.op = input.word();
    for (int64_t left = input.integer(); left > 0; --left) {
      step.names.push_back(input.word());
      step.arguments.push_back(input.operand());
    }
    step.results = input.operands();
    slots += step.slots_made().size();
  }
  result = input.operand();
}

}  // namespace speechtok::programs
