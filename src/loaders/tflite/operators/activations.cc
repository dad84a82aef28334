// Activations and other curves.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows activation_rows() { return {}; }

}  // namespace qref::tflite
