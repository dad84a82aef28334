// The tensor files of Arm's TOSA tools.
#pragma once

#include <string>

#include "qref/options.h"
#include "qref/tensor.h"

namespace qref {

/// A .npy file, or the JSON that Arm's conformance generator makes of one, in the file's own type. But if `wanted` is a
/// float that NumPy lacks, and the file holds bit patterns of its size, they are read as that.
Tensor read_tosa_file(const std::string& path, ElementType wanted, const Limits& limits);

}  // namespace qref
