// Convolutions and matrix products.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows product_rows() { return {}; }

}  // namespace qref::tflite
