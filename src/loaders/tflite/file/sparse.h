// Sparse constants.
#pragma once

#include <string_view>

#include "loaders/common/flatbuffer.h"

namespace qref::tflite {

/// The tensor whose remaining elements are `stored`, as a SparsityParameters table places them. The others are 0.
Tensor densified(const Spec& spec, const Table& sparsity, std::string_view stored);

}  // namespace qref::tflite
