// The IR: operators on values whose types and shapes are all known.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ops/operator.h"

namespace qref {

struct Operation;

/// An index into Graph::values.
using ValueId = std::int32_t;
inline constexpr ValueId kAbsent = -1;

struct Node {
  ops::Operator op;
  std::vector<ValueId> inputs;  ///< May hold kAbsent.
  std::vector<ValueId> outputs;
  const Operation* source = nullptr;  ///< The operation that it was lowered from.
  Dim work = 0;                       ///< See graph/work.h.
};

struct Graph {
  struct Slot {
    Spec spec;
    Tensor constant;  ///< Absent unless the value is the same in every run.
  };

  std::vector<Slot> values;
  std::vector<Node> nodes;  ///< Each after those that give its inputs.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;  ///< What a run must hand back. Any other value may be fused away.
};

}  // namespace qref
