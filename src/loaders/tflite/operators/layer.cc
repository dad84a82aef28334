#include "loaders/tflite/operators/layer.h"

#include <algorithm>
#include <cmath>

#include "ops/movement.h"

namespace qref::tflite {

using enum ElementType;

Value bias_of(const Op& op, const Layer& layer, Types allowed) {
  if (!op.optional_input(layer.bias)) return {};
  const Value bias = op.input_of_type(layer.bias, allowed);
  const FileTensor& tensor = op.input_tensor(layer.bias);
  const Dim channels = op.input(layer.weights).dim(layer.channel_axis);
  require(bias.size() == channels, "the bias \"{}\" has shape {}, expected {} elements", tensor.name, bias.shape(),
          channels);
  require(tensor.zero_points.size() != 1 || tensor.zero_points[0] == 0,
          "the bias \"{}\" has the zero point {}, expected 0", tensor.name, tensor.zero_points);
  return reshape(bias, {channels});
}

Quantized symmetric_weights(const Op& op, const Layer& layer) {
  const Quantized weights = op.channel_quantized(layer.weights, layer.channel_axis);
  require(known_integer(weights.zero) == 0, "the weights \"{}\" have the zero point {}, expected 0",
          op.input_tensor(layer.weights).name, known_integer(weights.zero));
  return weights;
}

// The first converters stored these weights' int8 bits in uint8 tensors.
Quantized dynamic_range_weights(const Op& op, const Layer& layer) {
  if (op.input(layer.weights).type() != uint8) return symmetric_weights(op, layer);
  return with_encoding(emit(ops::Bitcast{int8}, {op.input(layer.weights)}), op.input_tensor(layer.weights).scale(), 0);
}

ElementType sum_type(const Op& op, const Layer& layer, Dim declared) {
  enum TensorType { unset = 0, kInt32 = 2, kInt64 = 4 };
  if (op.input(layer.x).type() != int16) return int32;
  require(declared == unset || declared == kInt32 || declared == kInt64,
          "quantized_bias_type is {}, expected INT32 or INT64", declared);
  if (declared != unset) return declared == kInt32 ? int32 : int64;
  return op.optional_input(layer.bias) ? op.input_of_type(layer.bias, {int32, int64}).type() : int64;
}

void check_bias_scale(const Op& op, const Layer& layer) {
  if (!op.optional_input(layer.bias)) return;
  const FileTensor& bias = op.input_tensor(layer.bias);
  const double found = bias.scales.size() == 1 ? bias.scales[0] : 0;
  const double unit = double{op.input_tensor(layer.x).scale()} * op.input_tensor(layer.weights).scale();
  require(std::abs(unit - found) / op.output_tensor().scale() <= 0.02,
          "the bias \"{}\" has scale {}, expected {}, the input's scale times the weights'", bias.name,
          static_cast<float>(found), static_cast<float>(unit));
}

bool has_constant_parameters(const Op& op, const Layer& layer) {
  return std::ranges::all_of(Values{op.input(layer.weights), op.optional_input(layer.bias)},
                             [](Value operand) { return !operand || operand.builder().is_constant(operand); });
}

}  // namespace qref::tflite
