// Tensors marked is_variable, which operators update in place.
//
// A Program writes each tensor once, so every value of a variable is a tensor of its own: "<name>.initial" as the run
// finds it, "<name>.after<k>" as operation k leaves it, and "<name>" in the end. Two added operations, READ_STATE and
// WRITE_STATE, carry the values from run to run. The operators between them are pure, and so are planned only once.
#pragma once

#include "graph/program.h"
#include "loaders/tflite/file/source.h"

namespace qref::tflite {

/// What each element of a variable is before the first run: 0, or for int8 the zero point.
Dim first_value(const FileTensor& variable);

/// Rewrites `program`, which has the tensors and operators of subgraph `number`, and in which an operation lists the
/// variables that it updates among its outputs. A variable that is an input starts each run with the value given.
void unroll_variables(const Subgraph& graph, Dim number, Program& program);

}  // namespace qref::tflite
