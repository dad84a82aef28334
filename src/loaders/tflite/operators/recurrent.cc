// Recurrent layers.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows recurrent_rows() { return {}; }

}  // namespace qref::tflite
