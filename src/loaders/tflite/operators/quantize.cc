// QUANTIZE and DEQUANTIZE.
#include <algorithm>
#include <cmath>

#include "loaders/tflite/operators/quantized_operands.h"
#include "recipes/requantize.h"
#include "tensor/elements.h"

namespace qref::tflite {
namespace {

using enum ElementType;

// The scales and zero points of a tensor with x's shape, for the whole or for each channel. They broadcast to x.
Encoding encoding_of(const FileTensor& tensor, Value x) {
  if (tensor.blocks) unsupported("\"{}\" has a scale for each block", tensor.name);
  if (!tensor.is_per_channel()) {
    const float scale = tensor.scale();
    return constant_encoding(x, tensor.type, scale, tensor.zero_point());
  }
  const Dim channels = std::ssize(tensor.scales);
  const Dim axis = x.rank() == 1 ? 0 : tensor.channel_axis;
  require(0 <= axis && axis < x.rank() && x.dim(axis) == channels,
          "\"{}\" has {} scales along axis {}, expected one for each index of the shape {}", tensor.name, channels,
          axis, x.shape());
  for (Dim c = 0; c < channels; ++c) {
    const float scale = tensor.scales[c];
    const Dim zero = tensor.zero_points[c];
    require(std::isfinite(scale) && scale >= 0 && lowest(tensor.type) <= zero && zero <= highest(tensor.type),
            "channel {} of \"{}\" has scale {} and zero point {}, expected a scale of 0 or more and a value of {}", c,
            tensor.name, scale, zero, tensor.type);
  }
  const Tensor scales = tensor_of_floats(float32, {channels}, {tensor.scales.begin(), tensor.scales.end()});
  const Tensor zeros = tensor_of_integers(tensor.type, {channels}, tensor.zero_points);
  return {along_axis(constant(x, scales), axis, x.rank()), along_axis(constant(x, zeros), axis, x.rank())};
}

void check_output_type(const Op& op, Types allowed) {
  require(is_one_of(op.output_type(), allowed), "it cannot quantize {} to {}", op.input().type(), op.output_type());
}

Value from_floats(const Op& op, Value x) {
  check_output_type(op, {int8, uint8, int16, int4, uint4});
  delegate_only_if(op, !op.output_tensor().is_per_channel());
  const Encoding y = encoding_of(op.output_tensor(), x);
  return quantize(op.lowering(), {SiteKind::quantize, y.type()}, {.type = y.type()}, x, y.scale, y.zero);
}

// S(x^; s / s_y)
Value from_integers(const Op& op) {
  check_output_type(op, {int8, uint8, int16, int32});
  const bool both_int16 = op.input().type() == int16 && op.output_type() == int16;
  const Quantized x = both_int16 ? quantized_operand(op) : op.quantized();
  const Encoding y = both_int16 ? result_encoding(op) : op.output_encoding();
  const float ratio = known_scale(x.scale) / known_scale(y.scale);
  delegate_only_if(op, x.stored.type() == y.type() && 1.0F / 256 <= ratio && ratio <= 128);
  return requantize(op.lowering(), {SiteKind::rescale, y.type()}, centered(x),
                    Scales{.first = x.scale, .divisor = y.scale}, y.zero);
}

void lower_quantize(Op& op) {
  const Value x = op.input_of_type(0, {float32, int8, uint8, int16, int32});
  op.set_output(x.type() == float32 ? from_floats(op, x) : from_integers(op));
}

void lower_dequantize(Op& op) {
  const Value x = op.input_of_type(0, {float16, bfloat16, int8, uint8, int16, int4, uint4, int2});
  if (is_float(x.type())) return op.set_output(cast(x, float32));
  const Encoding encoding = encoding_of(op.input_tensor(), x);
  op.set_output(dequantized({x, encoding.scale, encoding.zero}));
}

}  // namespace

Rows quantizer_rows() {
  return {
      {"DEQUANTIZE", 1, 1, lower_dequantize},
      {"QUANTIZE", 1, 1, lower_quantize},
  };
}

}  // namespace qref::tflite
