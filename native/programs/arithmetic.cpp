// The functions of plain numbers that a graph may call, with Python's rules for integers.

#include <cmath>
#include <map>

#include "programs/operators.h"

namespace speechtok::programs {
namespace {

using Numbers = torch::jit::Stack;
using Function = std::function<c10::IValue(const Numbers&)>;

/// Every integer up to this is a double too, and no size comes near it. So all the arithmetic can be in doubles.
constexpr double kLargestInteger = 0x1p53;

double number(const Numbers& numbers, size_t index) {
  return numbers.at(index).toScalar().toDouble();
}

c10::IValue as_integer(double value) {
  TORCH_CHECK(std::abs(value) <= kLargestInteger, "its arithmetic on sizes overflows or divides by zero");
  return static_cast<int64_t>(value);
}

/// The result is an integer unless an argument is a float.
Function of_two(double (*function)(double, double)) {
  return [function](const Numbers& numbers) {
    const double result = function(number(numbers, 0), number(numbers, 1));
    const bool is_whole = !numbers[0].isDouble() && !numbers[1].isDouble() && !(result - std::floor(result) > 0);
    return is_whole ? as_integer(result) : c10::IValue(result);
  };
}

Function of_one(double (*function)(double)) {
  return [function](const Numbers& numbers) {
    const double result = function(number(numbers, 0));
    return numbers[0].isDouble() ? c10::IValue(result) : as_integer(result);
  };
}

Function rounding(double (*function)(double)) {
  return [function](const Numbers& numbers) { return as_integer(function(number(numbers, 0))); };
}

template <typename Compare>
c10::IValue compared(const Numbers& numbers) {
  return Compare()(number(numbers, 0), number(numbers, 1));
}

template <typename Combine>
c10::IValue bitwise(const Numbers& numbers) {
  const int64_t result = Combine()(numbers.at(0).toScalar().toLong(), numbers.at(1).toScalar().toLong());
  return numbers[0].isBool() && numbers[1].isBool() ? c10::IValue(result != 0) : c10::IValue(result);
}

/// The remainder has the sign of the divisor.
double modulo(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

c10::IValue require(const Numbers& arguments) {
  TORCH_CHECK(number(arguments, 0) != 0, arguments.at(1).toStringRef());
  return {};
}

const std::map<std::string, Function>& functions() {
  static const std::map<std::string, Function> all{
      {"add", of_two([](double a, double b) { return a + b; })},
      {"sub", of_two([](double a, double b) { return a - b; })},
      {"mul", of_two([](double a, double b) { return a * b; })},
      {"floordiv", of_two([](double a, double b) { return std::round((a - modulo(a, b)) / b); })},
      {"mod", of_two(modulo)},
      {"pow", of_two([](double a, double b) { return std::pow(a, b); })},
      {"lshift", of_two([](double a, double b) { return a * std::exp2(b); })},
      {"rshift", of_two([](double a, double b) { return std::floor(a / std::exp2(b)); })},
      {"max", of_two([](double a, double b) { return std::max(a, b); })},
      {"min", of_two([](double a, double b) { return std::min(a, b); })},
      {"neg", of_one([](double a) { return -a; })},
      {"pos", of_one([](double a) { return a; })},
      {"abs", of_one([](double a) { return std::abs(a); })},
      {"floor", rounding([](double a) { return std::floor(a); })},
      {"ceil", rounding([](double a) { return std::ceil(a); })},
      {"trunc", rounding([](double a) { return std::trunc(a); })},
      {"int", rounding([](double a) { return std::trunc(a); })},
      {"round", rounding([](double a) { return std::nearbyint(a); })},
      {"truediv", [](const Numbers& numbers) { return number(numbers, 0) / number(numbers, 1); }},
      {"float", [](const Numbers& numbers) { return number(numbers, 0); }},
      {"complex", [](const Numbers& numbers) { return c10::complex<double>(number(numbers, 0), number(numbers, 1)); }},
      {"sqrt", [](const Numbers& numbers) { return std::sqrt(number(numbers, 0)); }},
      {"log2", [](const Numbers& numbers) { return std::log2(number(numbers, 0)); }},
      {"not", [](const Numbers& numbers) { return number(numbers, 0) == 0; }},
      {"ite", [](const Numbers& numbers) { return numbers.at(number(numbers, 0) != 0 ? 1 : 2); }},
      {"eq", compared<std::equal_to<>>},
      {"ne", compared<std::not_equal_to<>>},
      {"lt", compared<std::less<>>},
      {"le", compared<std::less_equal<>>},
      {"gt", compared<std::greater<>>},
      {"ge", compared<std::greater_equal<>>},
      {"and", bitwise<std::bit_and<>>},
      {"or", bitwise<std::bit_or<>>},
      {"require", require},
  };
  return all;
}

}  // namespace

void bind_to_arithmetic(Step& step) {
  const auto found = functions().find(step.op);
  TORCH_CHECK(found != functions().end(), "it calls the function ", step.op,
              " on sizes, which speechtok does not have");
  step.run = [&function = found->second](Numbers& stack) { stack = {function(stack)}; };
}

}  // namespace speechtok::programs
