// What a format leaves open to a device, in the form in which a judge needs it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "graph/program.h"

namespace qref {

/// Another way to compute a program. Tensors keep their names.
enum class Variant {
  stated,

  /// Every float is a binary64, the inputs too. A sum of products has the inner value "magnitude": the same sum over
  /// its terms' magnitudes, by which the format bounds its error. A later output's has the label "output<k>".
  unrounded,

  lowest,  ///< Each integer rounding that the format leaves open gives the least result allowed.
  highest,
};

/// How a tensor depends on integer roundings that are left open.
enum class Slack {
  /// Each element may be anything from its `lowest` variant's value up to its `highest`. The range of an unsigned value
  /// that is held in a signed type may wrap around.
  bracketed,
  unknown,
};

struct Latitude {
  std::function<std::shared_ptr<const Program>(Variant)> program;
  std::map<std::string, Slack> slack;  ///< By name. A tensor that is not listed has none.
};

}  // namespace qref
