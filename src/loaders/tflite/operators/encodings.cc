#include "loaders/tflite/operators/encodings.h"

#include <cmath>

namespace qref::tflite {

bool has_floats(const Op& op) { return is_float(op.input_like_output().type()); }

QuantizedOperands quantized_operands(const Op& op, Types types) {
  if (op.input_of_type(0, types).type() == ElementType::int16) {
    for (const FileTensor* tensor : {&op.input_tensor(), &op.output_tensor()}) {
      require(tensor->zero_point() == 0, "\"{}\" has zero point {}, expected 0 for int16", tensor->name,
              tensor->zero_point());
    }
  }
  return {op.quantized(), op.output_encoding()};
}

void check_output_scale(const Op& op, int steps, float tolerance) {
  const float scale = op.output_tensor().scale();
  require(std::abs(scale * static_cast<float>(steps) - 1) <= tolerance, "the output has scale {}, expected 1/{}", scale,
          steps);
}

void check_output_zero_point(const Op& op, Dim zero_point) {
  const Dim found = op.output_tensor().zero_point();
  require(found == zero_point, "the output has zero point {}, expected {}", found, zero_point);
}

}  // namespace qref::tflite
