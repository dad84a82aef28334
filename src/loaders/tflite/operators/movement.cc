// Movement.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows movement_rows() { return {}; }

}  // namespace qref::tflite
