// Writing one operator as a binary file.
#pragma once

#include "loaders/common/excerpt.h"
#include "loaders/tosa/source.h"

namespace qref::tosa {

/// `source` is what the excerpt's program was loaded from, as it was read.
WrittenModel write_excerpt(const Source& source, const Excerpt& excerpt);

}  // namespace qref::tosa
