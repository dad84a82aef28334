// How far a sound device may be from one value of a run.
#pragma once

#include "graph/program.h"
#include "qref/compare.h"

namespace qref::allowance {

struct Doubt {
  /// For each element, if every quantizer on the way rounds as the reference does. Absent if it must be exact.
  Tensor allowance;

  /// The same if they may round either way where a value lies within its allowance of a tie: float noise.
  /// Such a step is followed through elementwise work and data movement, but not into a sum. Absent if it adds nothing.
  Tensor with_noise;

  /// An operation of the main graph with such a tie, that `with_noise` follows; and one that it has lost in a sum.
  const Operation* tie = nullptr;
  const Operation* lost_tie = nullptr;

  /// If its operation rounds, the units in the last place that even an exact result may be off by.
  int slack = 0;
};

struct DoubtfulTensor {
  Tensor value;
  Doubt doubt;
};

/// Adds to the allowance of each element, with noise and without.
void widen_doubt(DoubtfulTensor& x, const std::vector<double>& more);

/// The limits for a tensor: those of `doubt`, with the user's laid over them.
Tolerance tolerance_of(const Doubt& doubt, const Tensor& expected, const std::optional<Tolerance>& chosen);

/// Whether tolerance_of() has any use for the doubt, which is costly to work out.
bool needs_doubt(ElementType type, const std::optional<Tolerance>& chosen);

}  // namespace qref::allowance
