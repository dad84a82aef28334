// Ordering.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows ordering_rows() { return {}; }

}  // namespace qref::tflite
