// Convolutions: plain, depthwise and transposed, over two axes or three.
#include <algorithm>
#include <functional>

#include "loaders/tflite/operators/layer.h"
#include "loaders/tflite/operators/quantized_operands.h"
#include "loaders/tflite/operators/window.h"
#include "recipes/dynamic_range.h"
#include "recipes/requantize.h"

namespace qref::tflite {
namespace {

using enum ElementType;

template <class Product>
struct Convolution {
  Layer layer;
  Product product;
  Dims weight_axes;                       ///< The permutation from the file's weights to the IR's [O, kernel..., I].
  RowRange range = RowRange::asymmetric;  ///< Of a dynamic-range layer's input.
  Dim quantized_bias_type = 0;
};

template <class Product>
Value in_floats(const Op& op, Convolution<Product> conv) {
  conv.product.type = float32;
  const Value weights = transpose(op.input(conv.layer.weights), conv.weight_axes);
  return emit(conv.product, {op.input(conv.layer.x), weights, bias_of(op, conv.layer, {float32}), {}, {}});
}

// Each batch is quantized as one row.
template <class Product>
Value in_dynamic_range(const Op& op, Convolution<Product> conv) {
  const Value x = op.input(conv.layer.x);
  const Quantized weights = dynamic_range_weights(op, conv.layer);
  const Quantized rows =
      quantize_rows(op.lowering(), reshape(x, {x.dim(0), element_count(x.shape(), 1, 4)}), conv.range);

  // A convolution takes one zero point, so several are subtracted beforehand.
  const bool has_one_zero = rows.zero.size() == 1;
  const Value image = reshape(has_one_zero ? rows.stored : cast(centered(rows), int16), x.shape());
  const Value zero = has_one_zero ? reshape(rows.zero, {}) : Value();
  conv.product.type = int32;
  conv.product.accumulation = accumulation(op.lowering(), {SiteKind::convolution, float32}, int32);
  const Value sums = emit(conv.product, {image, transpose(weights.stored, conv.weight_axes), {}, zero, {}});
  op.lowering().expose(InnerRole::accumulator, sums);

  const Value y = dequantized_sums(sums, reshape(rows.scale, {x.dim(0), 1, 1, 1}), weights.scale);
  const Value bias = bias_of(op, conv.layer, {float32});
  return bias ? y + bias : y;
}

template <class Product>
Value in_integers(const Op& op, Convolution<Product> conv) {
  const Layer& layer = conv.layer;
  const Quantized x = quantized_operand(op, layer.x);
  const bool is_unsigned = x.stored.type() == uint8;
  const ElementType weight_type =
      (is_unsigned ? op.input_of_type(layer.weights, {uint8}) : op.input_of_type(layer.weights, {int8, int4})).type();
  Quantized weights = is_unsigned ? op.quantized(layer.weights) : symmetric_weights(op, layer);
  weights.stored = transpose(weights.stored, conv.weight_axes);
  conv.product.type = sum_type(op, layer, conv.quantized_bias_type);
  const Value bias = bias_of(op, layer, {conv.product.type});
  if (is_unsigned) check_bias_scale(op, layer);
  delegate_only_if(op, has_constant_parameters(op, layer) && weight_type != int4);
  return quantized_product(op.lowering(), {SiteKind::convolution, conv.product, x, weights, bias}, result_encoding(op));
}

template <class Product>
void convolve(const Op& op, const Convolution<Product>& conv) {
  op.input_like_output(conv.layer.x);
  Value y;
  if (op.input_of_type(conv.layer.x, {float32, int8, uint8, int16}).type() != float32) {
    y = in_integers(op, conv);
  } else if (op.input_of_type(conv.layer.weights, {float32, int8, uint8, int4}).type() != float32) {
    y = in_dynamic_range(op, conv);
  } else {
    y = in_floats(op, conv);
  }
  op.set_output(activated(op, SiteKind::convolution, y));
}

// How many times `part` channels go into `whole`.
Dim channel_multiple(Dim whole, Dim part, std::string_view whole_name, std::string_view part_name) {
  require(whole > 0 && part > 0 && whole % part == 0,
          "there are {} channels in the {}, expected a multiple of the {} in the {}", whole, whole_name, part,
          part_name);
  return whole / part;
}

// (x, weights [O, H, W, I], bias)
void lower_conv_2d(Op& op) {
  const Value x = op.input_of_rank(0, 4);
  const Value weights = op.input_of_rank(1, 4);
  const ops::Conv conv{
      .window = sliding_window(op, x.shape(), {weights.dim(1), weights.dim(2)}, Dilation::from_options),
      .groups = channel_multiple(x.dim(3), weights.dim(3), "input", "weights")};
  const std::vector<float>& scales = op.input_tensor(1).scales;
  const bool scales_differ = std::ranges::adjacent_find(scales, std::not_equal_to()) != scales.end();
  const RowRange range = scales_differ || conv.groups > 1 ? RowRange::asymmetric : RowRange::symmetric;
  convolve<ops::Conv>(op, {{}, conv, {0, 1, 2, 3}, range, op.integer("quantized_bias_type")});
}

// (x, weights [1, H, W, C * m], bias). The option depth_multiplier is often wrong, and LiteRT does not read it.
void lower_depthwise_conv_2d(Op& op) {
  const Value x = op.input_of_rank(0, 4);
  const Value weights = op.input_of_shape(1, {1, kUnknownExtent, kUnknownExtent, kUnknownExtent});
  channel_multiple(weights.dim(3), x.dim(3), "weights", "input");
  if (x.type() == int16 && op.optional_input(2)) op.input_of_type(2, {int64});
  const ops::Conv conv{
      .window = sliding_window(op, x.shape(), {weights.dim(1), weights.dim(2)}, Dilation::from_options),
      .groups = x.dim(3)};
  convolve<ops::Conv>(op, {{.channel_axis = 3}, conv, {3, 1, 2, 0}});
}

// Input 0, which must agree with the image and the weights on the batches and channels.
Shape transposed_output_shape(const Op& op, Value x, Dim channels) {
  op.input_of_shape(0, {x.rank()});
  const Shape shape = op.input_extents(0);
  require(shape[0] == x.dim(0) && shape.back() == channels,
          "the output shape is {}, expected {} batches and {} channels", shape, x.dim(0), channels);
  return shape;
}

// (output shape, weights [O, H, W, I], x, bias)
void lower_transpose_conv(Op& op) {
  const Value x = op.input_of_rank(2, 4);
  const Value weights = op.input_of_shape(1, {kUnknownExtent, kUnknownExtent, kUnknownExtent, x.dim(3)});
  const Shape shape = transposed_output_shape(op, x, weights.dim(0));
  delegate_only_if(op, x.builder().is_constant(op.input(0)));
  const ops::TransposeConv conv{
      transposed_window(op, x.shape(), shape, {weights.dim(1), weights.dim(2)}, Dilation::none)};
  convolve<ops::TransposeConv>(op, {.layer = {.x = 2, .bias = 3},
                                    .product = conv,
                                    .weight_axes = {0, 1, 2, 3},
                                    .quantized_bias_type = op.integer("quantized_bias_type")});
}

Value float_volume(const Op& op, Dim index) {
  op.input_of_type(index, {float32});
  return op.input_of_rank(index, 5);
}

Shape kernel_of_volume(Value weights) { return {weights.dim(0), weights.dim(1), weights.dim(2)}; }

// (x, weights [D, H, W, I, O], bias)
void lower_conv_3d(Op& op) {
  const Value x = float_volume(op, 0);
  const ops::Conv conv{sliding_window(op, x.shape(), kernel_of_volume(float_volume(op, 1)), Dilation::from_options)};
  convolve<ops::Conv>(op, {{.channel_axis = 4}, conv, {4, 0, 1, 2, 3}});
}

// (output shape, weights [D, H, W, O, I], x, bias)
void lower_conv_3d_transpose(Op& op) {
  const Value x = float_volume(op, 2);
  const Value weights = float_volume(op, 1);
  const Shape shape = transposed_output_shape(op, x, weights.dim(3));
  const ops::TransposeConv conv{
      transposed_window(op, x.shape(), shape, kernel_of_volume(weights), Dilation::from_options)};
  convolve<ops::TransposeConv>(op, {{.x = 2, .bias = 3, .channel_axis = 3}, conv, {3, 0, 1, 2, 4}});
}

}  // namespace

Rows convolution_rows() {
  return {
      {"CONV_2D", {2, 3}, 1, lower_conv_2d, "Conv2DOptions"},
      {"CONV_3D", {2, 3}, 1, lower_conv_3d, "Conv3DOptions"},
      {"CONV_3D_TRANSPOSE", {3, 4}, 1, lower_conv_3d_transpose, "Conv3DOptions"},
      {"DEPTHWISE_CONV_2D", {2, 3}, 1, lower_depthwise_conv_2d, "DepthwiseConv2DOptions"},
      {"TRANSPOSE_CONV", {3, 4}, 1, lower_transpose_conv, "TransposeConvOptions"},
  };
}

}  // namespace qref::tflite
