// The weights that NNAPI's float LSTMs and QUANTIZED_LSTM list alike, and the rules on which may be omitted.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "loaders/nnapi/op.h"

namespace qref::nnapi {

/// For an operand that must not be there. If it is a model input, only a run that binds it breaks the rule.
void defer_if_a_run_may_omit(const Op& op, Key key);

/// The names of one gate's operands.
struct GateNames {
  /// `direction` is "", "forward_" or "backward_".
  GateNames(int gate, std::string_view direction);

  std::string input_weights;
  std::string recurrent_weights;
  std::string peephole_weights;
  std::string bias;
  std::string layer_norm_weights;
  std::string auxiliary_weights;
};

/// The words of a row for the 17 operands from the input gate's weights to the projection's bias.
std::string lstm_weight_words(std::string_view direction, std::string_view matrix_type, std::string_view peephole_type,
                              std::string_view bias_type);

/// The words for one optional operand of each gate.
std::string gate_words(std::string GateNames::*operand, std::string_view direction, std::string_view type);

/// One for each gate: input, forget, cell, output.
using PerGate = std::array<Value, 4>;

struct LstmWeights {
  Dim units = 0;
  Dim outputs = 0;
  bool coupled = false;  ///< CIFG: the input gate is 1 - the forget gate, and all of its operands are absent here.
  PerGate input;
  PerGate recurrent;
  PerGate peephole;
  PerGate bias;
  PerGate layer_norm;
  Value projection;
  Value projection_bias;
};

/// Checks their shapes, and that each kind is present for every gate that can have it, or for none.
LstmWeights read_lstm_weights(const Op& op, std::string_view direction, Dim inputs);

/// One more kind of operand of this shape, under the same rule.
PerGate read_all_or_none(const Op& op, std::string GateNames::*operand, std::string_view direction, bool coupled,
                         const Shape& shape);

}  // namespace qref::nnapi
