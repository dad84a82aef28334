// Convolutions and matrix products.
#include "ops/products.h"

#include <algorithm>
#include <cmath>

#include "loaders/nnapi/quantization.h"
#include "loaders/nnapi/window.h"
#include "recipes/quantized_products.h"

namespace qref::nnapi {
namespace {

using enum OperationType;

bool has_channel_scales(const Declaration& op) {
  return op.operand("weights").type == OperandType::TENSOR_QUANT8_SYMM_PER_CHANNEL;
}

// The bias counts in the unit of a product, and per-channel scales run along the output channels.
template <unsigned channel_axis>
void check_scales(const Declaration& op) {
  if (!op.is_quantized("x")) return;
  if (has_channel_scales(op)) {
    if (const unsigned axis = op.operand("weights").channel_dim; axis != channel_axis) {
      invalid("{} has channel_dim {}, expected {}", op.describe("weights"), axis, channel_axis);
    }
    return op.require_quantization("bias", 0, 0);
  }
  const double unit = op.scale("x") * op.scale("weights");
  if (const double found = op.scale("bias"); !(std::abs(unit - found) <= 1e-6 * std::min(unit, found))) {
    invalid("{} has scale {}, expected {}, the input's scale times the weights'", op.describe("bias"), op.scale("bias"),
            static_cast<float>(unit));
  }
}

// The sums of products of x and the weights, with the output channels last: requantized if need be, and activated.
template <class Product>
void set_product(const Op& op, SiteKind kind, Product product, Value x, Value weights, Value bias) {
  Value y;
  if (is_float(x.type())) {
    product.type = x.type();
    y = emit(std::move(product), {x, weights, bias, {}, {}});
  } else {
    product.type = ElementType::int32;
    const QuantizedProduct layer{kind,
                                 std::move(product),
                                 quantized_as(op, "x", x),
                                 quantized_as(op, "weights", weights),
                                 bias,
                                 [&](Value sums) { return op.in_layout(sums); }};
    y = op.is_quantized("x") ? quantized_product(op.lowering(), layer, encoding_of(op, "y"))
                             : sum_of_products(op.lowering(), layer);
  }
  op.set_output("y", op.in_layout(op.lists("activation") ? activate(op, y) : y));
}

// The weights are [output channels, height, width, input channels / groups].
void convolve(const Op& op, Value x, Value weights, Dim groups) {
  const ops::Conv conv{.window = sliding_window(op, x, weights.dim(1), weights.dim(2)), .groups = groups};
  set_product(op, SiteKind::convolution, conv, x, weights, op.input_of_shape("bias", {weights.dim(0)}));
}

Value weights_for(const Op& op, Dim channels) {
  return op.input_of_shape("weights", {kUnknownExtent, kUnknownExtent, kUnknownExtent, channels});
}

void lower_conv(Op& op) {
  const Value x = filled_image(op);
  const Dim groups = op.lists("groups") ? op.integer_from("groups", 1) : 1;
  const Dim output_channels = op.input_of_rank("weights", 4).dim(0);
  if (x.dim(3) % groups != 0 || output_channels % groups != 0) {
    invalid("{} is {}, which does not divide both {} input and {} output channels", op.describe("groups"), groups,
            x.dim(3), output_channels);
  }
  convolve(op, x, weights_for(op, x.dim(3) / groups), groups);
}

void lower_depthwise_conv(Op& op) {
  const Value x = filled_image(op);
  const Dim channels = checked_multiply(x.dim(3), op.integer_from("depth_multiplier", 1));
  const Value weights = op.input_of_shape("weights", {1, kUnknownExtent, kUnknownExtent, channels});
  convolve(op, x, transpose(weights, {3, 1, 2, 0}), x.dim(3));
}

void lower_transpose_conv(Op& op) {
  const Value x = filled_image(op);
  const Value weights = weights_for(op, x.dim(3));
  const ops::TransposeConv conv{.window = transposed_window(op, x, weights.dim(1), weights.dim(2))};
  set_product(op, SiteKind::convolution, conv, x, weights, op.input_of_shape("bias", {weights.dim(0)}));
}

void lower_fully_connected(Op& op) {
  const Value x = op.input("x");
  const Value weights = op.input_of_rank("weights", 2);
  if (x.rank() < 2) invalid("{} has shape {}, expected a rank of at least 2", op.describe("x"), x.shape());
  if (weights.size() == 0 || x.size() % weights.dim(1) != 0) {
    invalid("{} has shape {}, which does not divide into rows for weights of shape {}", op.describe("x"), x.shape(),
            weights.shape());
  }
  const Value rows = reshape(x, {x.size() / weights.dim(1), weights.dim(1)});
  set_product(op, SiteKind::fully_connected, ops::MatMul{}, rows, transpose(weights, {1, 0}),
              op.input_of_shape("bias", {weights.dim(0)}));
}

void lower_batch_matmul(Op& op) {
  const Dim rank = op.input("x").rank();
  if (rank < 2) invalid("{} has rank {}, expected at least 2", op.describe("x"), rank);
  const auto adjoined = [&](Key key, Key flag) {
    const Value matrices = op.input_of_rank(key, rank);
    return op.flag(flag) ? move_axis(matrices, rank - 1, rank - 2) : matrices;
  };
  const Value a = adjoined("x", "adjoin_x");
  const Value b = adjoined("weights", "adjoin_weights");
  require(std::equal(a.shape().begin(), a.shape().end() - 2, b.shape().begin()) && a.dim(-1) == b.dim(-2),
          "it multiplies {} by {}, expected the same batches and the same inner extent", a.shape(), b.shape());
  set_product(op, SiteKind::matrix_product, ops::MatMul{}, a, b, Value());
}

}  // namespace

Rows product_rows() {
  return {
      {CONV_2D, kReals,
       "x:T weights:FILTER bias:BIAS left right top bottom stride_width stride_height activation"
       " | nchw:BOOL | dilation_width dilation_height -> y:T",
       lower_conv, 4, check_scales<0>},
      {CONV_2D, kReals,
       "x:T weights:FILTER bias:BIAS padding stride_width stride_height activation"
       " | nchw:BOOL | dilation_width dilation_height -> y:T",
       lower_conv, 4, check_scales<0>},
      {DEPTHWISE_CONV_2D, kReals,
       "x:T weights:FILTER bias:BIAS left right top bottom stride_width stride_height depth_multiplier activation"
       " | nchw:BOOL | dilation_width dilation_height -> y:T",
       lower_depthwise_conv, 4, check_scales<3>},
      {DEPTHWISE_CONV_2D, kReals,
       "x:T weights:FILTER bias:BIAS padding stride_width stride_height depth_multiplier activation"
       " | nchw:BOOL | dilation_width dilation_height -> y:T",
       lower_depthwise_conv, 4, check_scales<3>},
      {GROUPED_CONV_2D, kReals,
       "x:T weights:FILTER bias:BIAS left right top bottom stride_width stride_height groups activation nchw:BOOL"
       " -> y:T",
       lower_conv, 4, check_scales<0>},
      {GROUPED_CONV_2D, kReals,
       "x:T weights:FILTER bias:BIAS padding stride_width stride_height groups activation nchw:BOOL -> y:T", lower_conv,
       4, check_scales<0>},
      {TRANSPOSE_CONV_2D, kReals,
       "x:T weights:FILTER bias:BIAS left right top bottom stride_width stride_height activation nchw:BOOL -> y:T",
       lower_transpose_conv, 4, check_scales<0>},
      {TRANSPOSE_CONV_2D, kReals,
       "x:T weights:FILTER bias:BIAS output_shape:TENSOR_INT32 padding stride_width stride_height activation"
       " nchw:BOOL -> y:T",
       lower_transpose_conv, 4, check_scales<0>},
      {FULLY_CONNECTED, kReals, "x:T weights:T bias:BIAS activation -> y:T", lower_fully_connected, 4, check_scales<0>},
      {BATCH_MATMUL, kFloats | kInt8 | kInt32, "x:T weights:T adjoin_x:BOOL adjoin_weights:BOOL -> y:T",
       lower_batch_matmul, 4},
  };
}

}  // namespace qref::nnapi
