// QuantizeLinear and DequantizeLinear, which com.microsoft defines too.
#pragma once

#include "loaders/onnx/operators/operators.h"

namespace qref::onnx {

void quantize_linear(Lowering& op, const Node& node);
void dequantize_linear(Lowering& op, const Node& node);

}  // namespace qref::onnx
