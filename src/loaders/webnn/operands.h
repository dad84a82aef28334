// A graph's operands: their rules, their names and their generated data.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "graph/program.h"
#include "loaders/webnn/field.h"
#include "loaders/webnn/reader.h"

namespace qref::webnn {

/// Gives `program` a tensor for each operand of this GraphInfo, in order, and its lists of inputs and outputs.
/// A constant has the shape in which it is stored, before its pending permutation.
void declare_operands(const Field& graph, Program& program);

/// The name of an operand that has none in the file: "constant3" or "operand3", with underscores added until it is
/// none of `taken`, the names of the graph's inputs and outputs.
std::string generated_name(bool is_constant, Dim id, const std::set<std::string>& taken);

/// The transposition that makes a stored constant what operations see. Empty for none, and for any other operand.
Dims pending_permutation(const Field& operand);

/// Gives the declared constants and inputs of graph number `index` the data that Chromium's harness would.
void generate_data(const Testcase& testcase, Dim index, const Limits& limits, Program& program);

}  // namespace qref::webnn
