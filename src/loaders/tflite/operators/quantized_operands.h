// Rules that the operators on quantized values share.
#pragma once

#include "loaders/tflite/op.h"

namespace qref::tflite {

/// Whether its elements stand for real numbers. An int16 or int32 with no scale is a plain integer.
bool holds_quantized_values(const FileTensor& tensor);

/// Op::quantized() and Op::output_encoding(), but invalid for an int16 whose zero point is not 0.
Quantized quantized_operand(const Op& op, Dim index = 0);
Encoding result_encoding(const Op& op);

/// y after the operator's fused activation. A quantized y has the bounds of a site of this kind.
Value activated(const Op& op, SiteKind kind, Value y);

/// Says whether LiteRT would hand the operator to XNNPACK, beyond its having 8-bit values.
void delegate_only_if(const Op& op, bool is_taken);

}  // namespace qref::tflite
