// Branches, loops, composites and resource variables.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows control_flow_rows() { return {}; }

}  // namespace qref::tflite
