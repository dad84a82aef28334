// Pools and resizes.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows image_rows() { return {}; }

}  // namespace qref::tflite
