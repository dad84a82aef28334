// The charts of diff's page, as HTML fragments that need no script.
#pragma once

#include <string>

#include "qref/compare.h"
#include "tensor/shape.h"

namespace qref {

/// A bar for each bin.
std::string histogram_chart(const Comparison& comparison);

/// Where the elements at these row-major positions lie: a map for each pair of neighbouring axes, leaving out those of
/// extent 1, and for the last four at most.
std::string error_maps(const Shape& shape, const Dims& positions);

}  // namespace qref
