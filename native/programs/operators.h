#pragma once

#include "programs/graph.h"

namespace speechtok::programs {

/// Finds a step's ATen operator, puts its arguments in that operator's order, and makes it ready to run. Throws if
/// there is no such operator, or if it is not a pure function of tensors. `path` names the export in messages.
void bind_to_aten(Step& step, const std::string& path);

/// The same for a function of plain numbers, with Python's rules. Graphs use those for sizes.
void bind_to_arithmetic(Step& step);

/// Gives a value the type that a bound step's argument has, or throws.
c10::IValue argument_of(const Step& step, size_t index, const c10::IValue& value);

}  // namespace speechtok::programs
