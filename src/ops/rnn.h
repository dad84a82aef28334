// The simple recurrent layer.
#pragma once

#include <optional>

#include "ops/activation.h"
#include "ops/recurrence.h"
#include "quant/row_quantization.h"

namespace qref::ops {

/// (x, W, R, Wb?, Rb?, h?, lengths?) -> (hidden steps, last hidden), shaped as ops/recurrence.h says. At each step
///
///   h'[u] = activation(sum over k of W[u, k] x[k] + sum over j of R[u, j] h[j] + Wb[u] + Rb[u])
///
/// That is one running binary64 sum, in this order: +0, the terms in ascending k, those in ascending j, Wb, Rb.
struct Rnn {
  static constexpr Traits kTraits{.name = "Rnn"};
  ElementType type = ElementType::float32;  ///< Of the results.
  bool reverse = false;
  Activation activation;
  std::optional<RowRange> hidden_rows;  ///< If set, each row of h first goes through round_to_row_steps().

  Specs infer(InputSpecs in) const;
  double work(InputSpecs in, InputSpecs out) const;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
