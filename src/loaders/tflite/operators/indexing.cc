// Indexing.
#include "loaders/tflite/op.h"

namespace qref::tflite {

Rows indexing_rows() { return {}; }

}  // namespace qref::tflite
