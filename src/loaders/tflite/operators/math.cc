// Math.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows math_rows() { return {}; }

}  // namespace qref::tflite
