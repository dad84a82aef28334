// Collapsing elementwise nodes into a table, which their own plain kernels fill.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace qref {

/// Nodes whose last result depends, element by element, on 16 bits at most: on one tensor of 8 or 16 bits, or on two
/// of 8. Their other operands are constants.
struct Cone {
  std::vector<std::size_t> nodes;  ///< Positions in the graph, ascending.
  std::vector<ValueId> keys;       ///< Those tensors. A second one repeats along the first.
  int bits = 0;                    ///< Of all keys.
};

class ConeFinder {
 public:
  /// `readers` counts the uses of each value, as an output too.
  ConeFinder(const Graph& graph, const std::vector<int>& readers);

  /// The cone that ends at this node, if a table of it would pay. It holds only nodes that were asked about earlier.
  std::optional<Cone> cone_at(std::size_t position);

 private:
  std::optional<Cone> grow(std::size_t position, bool through_keys) const;
  bool is_worth_a_table(const Cone& cone, const Shape& result) const;

  const Graph& graph_;
  const std::vector<int>& readers_;
  std::vector<Cone> cone_of_value_;
};

/// The cone's last result for every bit pattern of its keys, the first key's bits being the higher; absent if its last
/// node is a check with no result. Nothing if any pattern has a verdict.
std::optional<Tensor> fill_table(const Graph& graph, const Cone& cone);

}  // namespace qref
