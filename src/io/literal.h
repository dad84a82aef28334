// Elements as text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "qref/tensor.h"

namespace qref {

/// The decimal word as a value of `type`, whose wide type is T. Empty if it is none.
template <class T>
std::optional<T> read_number(std::string_view word, ElementType type);

/// The shortest text that reads back as the element at this row-major position.
std::string element_text(const Tensor& tensor, std::int64_t position);

}  // namespace qref
