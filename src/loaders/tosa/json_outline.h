// What a JSON model tells without a schema: its version, and where each entry stands.
#pragma once

#include <string_view>
#include <vector>

#include "qref/status.h"

namespace qref::tosa {

struct JsonOutline {
  std::string_view version;      ///< The root's version table, with its braces. Empty if none was found.
  std::vector<Place> operators;  ///< Of every block, in file order.
  std::vector<Place> tensors;
};

/// Follows only brackets, keys, strings and comments. Syntax errors are left for the parser to report.
JsonOutline outline_of(std::string_view json);

}  // namespace qref::tosa
