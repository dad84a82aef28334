// The switch qdq=integer: an operator between DequantizeLinear and QuantizeLinear runs with them as one QLinear
// operator.
#pragma once

#include <memory>

#include "graph/program.h"

namespace qref::onnx {

/// Program::regroup. A group takes its operator's index, type and name, and writes the QuantizeLinear's output.
std::shared_ptr<const Program> group_qdq(const Program& program, const Description& asked);

}  // namespace qref::onnx
