// NumPy's .npy files, versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "qref/options.h"
#include "qref/tensor.h"

namespace qref {

bool is_npy(std::string_view bytes);

/// Takes either byte order and either axis order. A fault is a usage error.
/// If `wanted` is a float that NumPy lacks, raw or unsigned elements of its size are taken as its bit patterns.
Tensor decode_npy(std::string_view bytes, const Limits& limits, ElementType wanted = ElementType::undefined);

/// How the floats that NumPy lacks are written.
enum class NarrowFloats { as_float32, as_bits };

std::string encode_npy(const Tensor& tensor, NarrowFloats form = NarrowFloats::as_float32);

}  // namespace qref
