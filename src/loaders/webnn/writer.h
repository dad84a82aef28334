// Writing one operation as a test case of Chromium's WebNN graph fuzzer.
#pragma once

#include "loaders/common/excerpt.h"
#include "loaders/webnn/field.h"

namespace qref::webnn {

/// `graph` is the GraphInfo that the excerpt's program came from. The file holds no values, so a constant keeps its
/// kind, but is among the inputs to bind.
WrittenModel write_excerpt(const Field& graph, const Excerpt& excerpt);

}  // namespace qref::webnn
