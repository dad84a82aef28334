// A tensor from a text of numbers, hex or decimal.
#pragma once

#include <optional>
#include <string_view>

#include "qref/tensor.h"

namespace qref {

enum class Base { unknown, hex, decimal };

/// Whether the bytes could be such a text: they hold no control character but white space.
bool is_text(std::string_view bytes);

/// A vector of the numbers, unless the text states its shape. With Base::unknown the text must tell: one that gives
/// different values in the two bases is refused. So is a table whose rows are the columns of `expected`, or,
/// if that has an open extent, whose lines do not fit its rows. A fault is a usage error.
Tensor decode_text(std::string_view source, ElementType type, Base base = Base::unknown,
                   const std::optional<Shape>& expected = std::nullopt);

}  // namespace qref
