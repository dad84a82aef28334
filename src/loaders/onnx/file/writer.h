// Writing some nodes as a binary model.
#pragma once

#include "loaders/common/excerpt.h"
#include "loaders/onnx/file/source.h"

namespace qref::onnx {

/// `model` is the one that the excerpt's program came from, but needs no graph. External data is written inline.
WrittenModel write_excerpt(const SourceModel& model, const Excerpt& excerpt);

}  // namespace qref::onnx
