// The rules on types and quantization that the functions of one tensor share.
#pragma once

#include "loaders/tflite/op.h"

namespace qref::tflite {

/// Whether the first input is a float. Invalid unless the output has its type.
bool has_floats(const Op& op);

struct QuantizedOperands {
  Quantized x;
  Encoding y;
};

/// The first input and the output. Invalid unless the input has one of these types, and int16 has zero point 0.
QuantizedOperands quantized_operands(const Op& op, Types types);

/// Invalid unless the output's scale is 1 / steps, within this share of it.
void check_output_scale(const Op& op, int steps, float tolerance = 0);

void check_output_zero_point(const Op& op, Dim zero_point);

}  // namespace qref::tflite
