// NNAPI's integer arithmetic, and its operands as the quantized values that recipes take.
#pragma once

#include "loaders/nnapi/op.h"
#include "recipes/quantized.h"

namespace qref::nnapi {

const Description& format_arithmetic();

/// The operand's scale and zero point. Both are absent unless it is quantized with one scale.
Encoding encoding_of(const Op& op, Key key);

/// `stored`, which is the operand or comes from it, with the operand's zero point and its scale or channel scales.
/// Those are absent if it is not quantized.
Quantized quantized_as(const Op& op, Key key, Value stored);
Quantized quantized_input(const Op& op, Key key);

/// Applies the operation's "activation" to y, which is a value of the first output.
Value activate(const Op& op, Value y);

/// The output "y" has scale 1/256 and the lowest zero point, or scale 1/128 and the middle one.
void check_output_spans_0_to_1(const Declaration& op);
void check_output_spans_minus_1_to_1(const Declaration& op);

}  // namespace qref::nnapi
