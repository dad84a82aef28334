// Counting work before it is done, for Limits::work. The count is of the graph as lowered, so no kernel changes it.
#pragma once

#include "ops/operator.h"

namespace qref {

/// The elements that a node reads and writes, the terms that it sums, and a fixed cost for starting it.
/// A count that leaves 64 bits is given as the largest that fits.
Dim work_of(const ops::Operator& op, ops::InputSpecs in, ops::InputSpecs out);

/// The work that one load or one run may still do.
class WorkBudget {
 public:
  explicit WorkBudget(Dim limit) : limit_(limit) {}

  /// Unsupported, and spends nothing, if less than `work` is left.
  void spend(Dim work);
  Dim spent() const { return spent_; }

 private:
  Dim limit_;
  Dim spent_ = 0;
};

}  // namespace qref
