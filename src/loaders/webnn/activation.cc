// Activation functions.
#include <cmath>

#include "graph/expressions.h"
#include "loaders/common/activations.h"
#include "loaders/webnn/call.h"
#include "ops/gelu.h"
#include "tensor/error.h"

namespace qref::webnn {
namespace {

Values lower_gelu(const Call& op) { return {emit(ops::Gelu{}, {op.input()})}; }

}  // namespace

Rows activation_rows() { return {{"gelu", floats(), lower_gelu}}; }

}  // namespace qref::webnn
