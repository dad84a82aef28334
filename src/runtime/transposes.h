// Cancelling transposes. The IR is channels-last, so a channels-first model has a pair around every convolution.
#pragma once

#include "graph/graph.h"

namespace qref {

/// Moves each Transpose past the elementwise nodes after it, merges it with any that it meets there, and drops those
/// that then move nothing. The graph's outputs and verdicts stay the same.
void sink_transposes(Graph& graph);

/// An elementwise operator that now runs before a Transpose. A verdict still names the element by its place after it.
struct BeforeTranspose {
  static constexpr ops::Traits kTraits{.name = "BeforeTranspose", .elementwise = true};
  ops::Operator op;
  Dims permutation;

  ops::Specs infer(ops::InputSpecs in) const { return op.infer(in); }
  double work(ops::InputSpecs in, ops::InputSpecs out) const { return op.work(in, out); }
  void run(ops::Inputs in, ops::Outputs out) const;
};

/// A node's operator, out of any BeforeTranspose.
const ops::Operator& operator_of(const Node& node);

}  // namespace qref
