#pragma once

#include <ATen/core/ivalue.h>
#include <ATen/core/stack.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace speechtok::programs {

// Note [Graph text]: lib/io/pt2 turns the graph of a .pt2 file into words and quoted strings. A list is its length and
// then its items. Each value has a number, its slot, and slot 0 is the input.
//   graph   = list(step) operand                 The operand is the result.
//   step    = op list(name operand) list(operand)   Its arguments, and then where its results go.
//   operand = none | device | bool N | int N | float X | text S | slot N | list list(operand)
// An op is one of ATen's, such as "aten::add.Tensor"; or a function of plain numbers, such as "floordiv"; or "weight",
// which gives the tensor that its argument names.

/// An argument of a step, or the place of a result. It is a slot, a list, or else a constant.
struct Operand {
  /// A list is given as a generic one, which the operator then converts.
  c10::IValue value(const std::function<c10::IValue(size_t)>& value_of_slot) const;
  void for_each_slot(const std::function<void(size_t)>& visit) const;

  c10::IValue constant{};
  std::optional<size_t> slot{};
  std::optional<std::vector<Operand>> items{};
};

struct Step {
  std::vector<size_t> slots_read() const;
  std::vector<size_t> slots_made() const;

  std::string op;
  std::vector<std::string> names;  // Of the arguments. Once the step is bound, they are in the operator's order.
  std::vector<Operand> arguments;
  std::vector<Operand> results;
  /// Takes the arguments from the stack and leaves the results. It is empty until the step is bound.
  std::function<void(torch::jit::Stack&)> run{};
  std::vector<size_t> shared_slots{};   // Its results may share memory with these.
  std::vector<size_t> written_slots{};  // It changes these in place.
};

struct Graph {
  /// `device` is what the graph's own device constants become.
  Graph(const std::string& text, c10::Device device);

  std::vector<Step> steps;
  Operand result;
  size_t slots = 1;
};

}  // namespace speechtok::programs
