// NumPy's .npy files, versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "qref/options.h"
#include "qref/tensor.h"

namespace qref {

bool is_npy(std::string_view bytes);

/// Takes either byte order and either axis order. A fault is a usage error.
Tensor decode_npy(std::string_view bytes, const Limits& limits);

std::string encode_npy(const Tensor& tensor);

}  // namespace qref
