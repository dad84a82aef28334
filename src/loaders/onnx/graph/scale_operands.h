// An ONNX tensor declares no scale. The operators that read and write it are given one.
#pragma once

#include <vector>

#include "loaders/common/loader.h"

namespace qref::onnx {

/// In the order of the operations, so the scale that a tensor was written with comes before any that it is read with.
std::vector<ScaleOperands> find_scale_operands(const Program& program);

}  // namespace qref::onnx
