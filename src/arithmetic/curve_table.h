// The short spelling of a chip's table: FUNCTION:INPUT:OUTPUT:X=Y:X=Y..., where INPUT and OUTPUT are each a type, or
// TYPE/SCALE/ZERO.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "arithmetic/description.h"

namespace qref {

/// The functions that a table can be for, by the names that they have in every format.
inline constexpr std::string_view kCurveNames[] = {
    "abs",        "celu", "cos",       "elu",          "erf",
    "exp",        "gelu", "gelu-tanh", "hard-sigmoid", "hard-swish",
    "leaky-relu", "log",  "mish",      "negate",       "reciprocal",
    "rsqrt",      "selu", "sigmoid",   "sin",          "softplus",
    "softsign",   "sqrt", "swish",     "tanh",         "thresholded-relu"};

constexpr bool is_curve_name(std::string_view name) { return std::ranges::count(kCurveNames, name) > 0; }

/// A usage error unless it is well formed, with entries that suit the types.
CurveTable parse_table(std::string_view spelling);
std::string spelling_of_table(const CurveTable& table);

/// FUNCTION:INPUT:OUTPUT alone, which says what the table is for.
std::string heading_of(const CurveTable& table);

}  // namespace qref
