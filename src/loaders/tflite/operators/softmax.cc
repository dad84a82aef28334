// Softmax and normalization along the last axis.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows softmax_rows() { return {}; }

}  // namespace qref::tflite
