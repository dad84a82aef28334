// Elements as text.
#pragma once

#include <string>

#include "qref/tensor.h"

namespace qref {

/// The shortest text that reads back as the element at this row-major position.
std::string element_text(const Tensor& tensor, std::int64_t position);

}  // namespace qref
