// One operator of a model as a model of its own.
#pragma once

#include "loaders/common/excerpt.h"
#include "loaders/tflite/file/source.h"

namespace qref::tflite {

/// `excerpt` is of the Program that was made of `graph`.
WrittenModel write_excerpt(const Source& source, const Subgraph& graph, const Excerpt& excerpt);

}  // namespace qref::tflite
