// Fourier.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows signal_rows() { return {}; }

}  // namespace qref::tflite
