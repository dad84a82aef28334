// What the convolutions and FULLY_CONNECTED share: the rules on weights and biases, and the step to the output.
#pragma once

#include "loaders/tflite/op.h"
#include "recipes/quantized_products.h"

namespace qref::tflite {

/// Which of an operator's inputs are which.
struct Layer {
  Dim x = 0;
  Dim weights = 1;
  Dim bias = 2;
  Dim channel_axis = 0;  ///< The weights' axis of output channels.
};

/// The bias as a vector, or absent. Invalid unless it has one of these types and an element for each output channel.
Value bias_of(const Op& op, const Layer& layer, Types allowed);

/// Invalid unless the weights' zero point is 0.
Quantized symmetric_weights(const Op& op, const Layer& layer);

/// The integer weights of a layer with float32 activations.
Quantized dynamic_range_weights(const Op& op, const Layer& layer);

/// The type of a quantized layer's sums. For int16 activations it is the bias's, or without one `declared`, which is
/// the option quantized_bias_type.
ElementType sum_type(const Op& op, const Layer& layer, Dim declared);

/// Invalid unless |s_x s_w - s_bias| <= 0.02 s_y. The bias's scale has no other use.
void check_bias_scale(const Op& op, const Layer& layer);

/// Whether the weights and any bias are the same in every run.
bool has_constant_parameters(const Op& op, const Layer& layer);

}  // namespace qref::tflite
