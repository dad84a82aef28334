// NNAPI's rules for the operands of one subgraph.
#pragma once

#include <optional>
#include <vector>

#include "graph/program.h"
#include "qref/nnapi.h"

namespace qref::nnapi {

/// Checks each operand and the lists of inputs and outputs. Gives one tensor for each operand, in order.
std::vector<SourceTensor> source_tensors(const Subgraph& subgraph, const Limits& limits);

std::optional<Shape> declared_shape(const Operand& operand);

}  // namespace qref::nnapi
