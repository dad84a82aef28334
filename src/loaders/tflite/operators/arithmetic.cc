// Sums, products, quotients and comparisons of broadcast operands.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows arithmetic_rows() { return {}; }

}  // namespace qref::tflite
