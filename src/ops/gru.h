// The gated recurrent unit.
#pragma once

#include "ops/activation.h"
#include "ops/recurrence.h"

namespace qref::ops {

/// (x, W, R, Wb?, Rb?, h?, lengths?) -> (hidden steps, last hidden, gate steps), shaped as ops/recurrence.h says.
/// The gates are z, r and n, in that order. At each step, with sums taken from left to right as in Rnn:
///
///   z, r = gate_activation(W x + R h + Wb + Rb)
///   n    = candidate_activation(W x + R (r h) + Wb + Rb)
///   h'   = (1 - z) n + z h
struct Gru {
  static constexpr Traits kTraits{.name = "Gru"};
  ElementType type = ElementType::float32;  ///< Of the results.
  bool reverse = false;
  Activation gate_activation{Activation::sigmoid};
  Activation candidate_activation{Activation::tanh};
  bool reset_after_product = false;  ///< n = candidate_activation(W x + r (R h + Rb) + Wb) instead.

  Specs infer(InputSpecs in) const;
  double work(InputSpecs in, InputSpecs out) const;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
