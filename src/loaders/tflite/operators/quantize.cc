// Conversion to, from and between quantized types.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows quantize_rows() { return {}; }

}  // namespace qref::tflite
