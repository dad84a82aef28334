// Steering a model's inputs so that some value about to be rounded lies at a tie.
#pragma once

#include <functional>
#include <vector>

#include "qref/interpreter.h"
#include "tensor/random.h"

namespace qref {

/// The values that generated elements of an input take. Integers keep to 16 bits, as Random::tensor's do.
struct ValueRange {
  double low;
  double high;
  double zero;  ///< What stands for 0.
};
ValueRange range_of(const TensorInfo& input);

/// Runs the model and gives the interpreter, which has kept everything, or null if it refuses the inputs.
using RunOnce = std::function<const Interpreter*(const std::vector<Tensor>& inputs)>;

/// Changes a few elements of `inputs`, which `declared` describes. False if that brought nothing near a tie.
bool aim_at_tie(std::vector<Tensor>& inputs, const std::vector<TensorInfo>& declared, const RunOnce& run,
                Random& random);

}  // namespace qref
