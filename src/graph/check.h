// Checking a program without running it.
#pragma once

#include <vector>

#include "graph/program.h"
#include "qref/model.h"
#include "qref/options.h"

namespace qref {

/// Lowers each operation whose input shapes are known, in subprograms too, so that its rules are checked. A broken rule
/// is reported first; then everything that is unsupported, in one message. Gives the multipliers and shifts derived.
std::vector<DerivedConstant> check_program(const Program& program, const Limits& limits);

}  // namespace qref
