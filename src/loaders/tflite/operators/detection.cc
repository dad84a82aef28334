// The post-processing of an object detector.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows detection_rows() { return {}; }

}  // namespace qref::tflite
