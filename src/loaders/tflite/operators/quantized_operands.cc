#include "loaders/tflite/operators/quantized_operands.h"

namespace qref::tflite {
namespace {

using enum ElementType;

void check_symmetric_if_int16(const FileTensor& tensor) {
  require(tensor.type != int16 || tensor.zero_point() == 0, "\"{}\" is int16 with the zero point {}, expected 0",
          tensor.name, tensor.zero_point());
}

}  // namespace

bool holds_quantized_values(const FileTensor& tensor) {
  return is_one_of(tensor.type, {int8, uint8}) || (tensor.type == int16 && tensor.is_quantized());
}

Quantized quantized_operand(const Op& op, Dim index) {
  const Quantized x = op.quantized(index);
  check_symmetric_if_int16(op.input_tensor(index));
  return x;
}

Encoding result_encoding(const Op& op) {
  const Encoding y = op.output_encoding();
  check_symmetric_if_int16(op.output_tensor());
  return y;
}

Value activated(const Op& op, SiteKind kind, Value y) {
  const FusedActivation activation = op.activation();
  if (activation == FusedActivation::none || !holds_quantized_values(op.output_tensor())) {
    return activate(activation, y);
  }
  return activate(op.lowering(), {kind, y.type()}, activation, y, op.output_encoding());
}

void delegate_only_if(const Op& op, bool is_taken) {
  if (!is_taken) op.lowering().arithmetic().keep_from_delegate();
}

}  // namespace qref::tflite
