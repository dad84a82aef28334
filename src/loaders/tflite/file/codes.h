// The schema of a .tflite file, and its numbers for operators and names for types.
#pragma once

#include <string>
#include <string_view>

#include "tensor/shape.h"

namespace qref::tflite {

std::string schema();

/// The builtin operator that stands for all custom ones.
inline constexpr Dim kCustomCode = 32;

/// "number 300" for one that is newer than this table.
std::string operator_name(Dim code);

/// kCustomCode unless it is a builtin operator's name.
Dim operator_code(std::string_view name);

/// How an element of a TensorType is held, or undefined if it cannot be. A RESOURCE is the int32 number of a variable.
/// A COMPLEX64 is a uint64 with the real part's bits in its lower half, so that it can be moved like any element.
ElementType element_type(std::string_view tensor_type);
std::string_view tensor_type(ElementType type);

}  // namespace qref::tflite
