// QuantizeLinear and DequantizeLinear, which com.microsoft defines too.
#pragma once

#include "loaders/onnx/operators/operators.h"

namespace qref::onnx {

void quantize_linear(Lowering& op, const OnnxNode& node);
void dequantize_linear(Lowering& op, const OnnxNode& node);

}  // namespace qref::onnx
