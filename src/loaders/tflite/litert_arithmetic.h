// TFLite's own arithmetic.
#pragma once

#include "arithmetic/description.h"

namespace qref::tflite {

/// That of LiteRT 2.4.1's reference kernels.
const Description& litert_arithmetic();

}  // namespace qref::tflite
