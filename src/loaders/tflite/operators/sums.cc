// Sums, means and products along axes.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows sum_rows() { return {}; }

}  // namespace qref::tflite
