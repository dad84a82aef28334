// The settings of --arithmetic that a device might have, for diff and gen to try.
#pragma once

#include <string>
#include <vector>

#include "qref/model.h"

namespace qref {

struct Switches {
  /// Those of requantization, in groups whose members exclude one another.
  std::vector<std::vector<std::string>> groups;
  std::vector<std::string> lstm;  ///< Each is on or off by itself.
  std::string lstm_preset;        ///< All of them on.
  std::string regrouping;         ///< Makes one operation of several. Empty if the model's format has none.

  /// `inner_values` are the names of those that the operations in question have; the LSTM's are left out without one.
  Switches(const Model& model, const std::vector<std::string>& inner_values);

  std::vector<std::string> singles() const;

  /// Two of different groups, or several of the LSTM's; the shorter first.
  std::vector<std::string> combinations() const;
};

}  // namespace qref
