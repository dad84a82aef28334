// What the text of a diff and its page both say.
#pragma once

#include <string>
#include <vector>

#include "qref/diff.h"

namespace qref {

/// What the device's tensors show of one operation.
enum class State {
  own,     ///< An error that can only be its own.
  shared,  ///< An error that may also be that of an earlier operation, whose result the device did not give.
  noise,
  inherited,
  agrees,
  not_given,
};
State state_of(const OperationDiff& row);

bool is_float_noise(const Finding& finding);

/// What follows the name of the finding's operation, as "is the first at fault".
const char* role_of(const Finding& finding);

/// Sentences on how far the model's outputs are from the reference run's.
std::vector<std::string> drift_lines(const std::vector<Drift>& drift);

}  // namespace qref
