// Facts about element types.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "qref/tensor.h"

namespace qref {

bool is_float(ElementType type);

/// Signed or unsigned, but not bool.
bool is_integer(ElementType type);
bool is_signed_integer(ElementType type);

/// The bits that carry a value: 4 for int4, 48 for int48, 1 for bool.
int bit_width(ElementType type);

/// The range of an integer type or bool. uint64's upper end is given as that of int64.
std::int64_t lowest(ElementType type);
std::int64_t highest(ElementType type);

bool is_one_of(ElementType type, std::initializer_list<ElementType> choices);

/// The type with this to_string(), or undefined.
ElementType element_type_named(std::string_view name);

}  // namespace qref
