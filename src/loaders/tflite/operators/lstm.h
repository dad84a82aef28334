// One direction of an LSTM operator, in each of its arithmetics.
#pragma once

#include "loaders/tflite/operators/layers.h"

namespace qref::tflite {

/// Where one direction's operands are among the operator's inputs.
struct LstmInputs {
  static constexpr Dim kNone = INT32_MAX - 4;  ///< Past the end of any list, so that the operands there are omitted.

  Dim weights;  ///< The first of 17: input, recurrent and peephole weights, biases, and the projection's two.
  Dim state;    ///< The output's, and then the cell's.
  Dim layer_norm = kNone;
  Dim auxiliary_weights = kNone;
};

/// Gives the output of every step, in the operator's layout, and updates the two states.
Value lstm_direction(const Op& op, const LstmInputs& inputs, const Direction& direction);

/// LSTM with kernel_type BASIC.
void lower_basic_lstm(Op& op);

}  // namespace qref::tflite
