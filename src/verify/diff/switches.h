// The settings of --arithmetic that a device might have, for diff and gen to try.
#pragma once

#include <string>
#include <vector>

#include "qref/inner_values.h"
#include "qref/model.h"

namespace qref {

struct Switches {
  /// Those that choose a method, in groups whose members exclude one another.
  std::vector<std::vector<std::string>> groups;

  /// Each turns one quirk the other way than the format has it.
  std::vector<std::string> quirks;

  struct Preset {
    std::string name;
    std::vector<std::string> entries;
  };
  std::vector<Preset> presets;

  std::string regrouping;  ///< Makes one operation of several. Empty if the model's format has none.

  /// `sites` are those of the operations in question. What is only for other kinds of site is left out.
  Switches(const Model& model, const std::vector<SiteArithmetic>& sites);

  std::vector<std::string> singles() const;

  /// Two of different groups, or several entries of one preset; the shorter first.
  std::vector<std::string> combinations() const;
};

}  // namespace qref
