// Checking a program without running it.
#pragma once

#include <string_view>
#include <vector>

#include "arithmetic/description.h"
#include "graph/program.h"
#include "qref/arithmetic.h"
#include "qref/options.h"

namespace qref {

/// Lowers each operation whose input shapes are known, in subprograms too, so that its rules are checked. A broken rule
/// is reported first; then everything that is unsupported, in one message. Gives the multipliers and shifts derived.
std::vector<DerivedConstant> check_program(const Program& program, const Limits& limits);

/// Parses a list of switches. A usage error if it names an operation that the program does not have.
Description checked_arithmetic(const Program& program, std::string_view list);

/// Lowers as check_program() does, but under that arithmetic, to see what each site will compute.
ModelArithmetic survey_arithmetic(const Program& program, const Limits& limits, const Description& asked);

}  // namespace qref
