// The limit on how deep messages, subgraphs and functions nest.
#pragma once

#include <string_view>

#include "qref/options.h"
#include "tensor/error.h"

namespace qref {

/// Refuses a depth that is past the limit. `what` is a plural, such as "subgraphs".
inline void check_nesting(std::string_view what, Dim depth, const Limits& limits) {
  if (depth > limits.nesting) past_limit(Limit::nesting, "{} nest deeper than the limit of {}", what, limits.nesting);
}

}  // namespace qref
