// Lowering recurrent layers onto Rnn, Gru and Lstm.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "graph/lowering.h"

namespace qref {

/// As ops/recurrence.h and ops/lstm.h describe them.
struct RecurrentOperands {
  Value input;
  Value input_weights;
  Value recurrent_weights;
  Value input_bias;
  Value recurrent_bias;
  Value initial_hidden;
  Value lengths;
  // Of an Lstm:
  Value initial_cell;
  Value peephole_weights;
  Value layer_norm_weights;
  Value projection_weights;
  Value projection_bias;
};

/// Those that a cell lacks are absent.
struct RecurrentResults {
  Value hidden_steps;
  Value last_hidden;
  Value gate_steps;
  Value cell_steps;
  Value last_cell;
};

/// `cell` is an Rnn, a Gru or an Lstm.
RecurrentResults recurrent_layer(const ops::Operator& cell, const RecurrentOperands& operands);

/// One layer for each of `cells`, on one input and its lengths. Every other operand has a leading axis of these D
/// directions. Steps come out as [T, D, B, n], and last states as [D, B, n].
RecurrentResults recurrent_directions(const std::vector<ops::Operator>& cells, const RecurrentOperands& operands);

/// Gives the gates of `operands`, which has the axis of directions, the IR's order: its gate k is the source's
/// gate order[k]. Peepholes go from i, o, f to the IR's i, f, o.
RecurrentOperands with_gates_reordered(RecurrentOperands operands, const Dims& order);

/// Exposes every step's "<prefix>hidden", "<prefix>cell", "<prefix>input_gate" and so on, through `to_source_layout`.
void expose_steps(Lowering& op, const RecurrentResults& results,
                  const std::function<Value(Value)>& to_source_layout = std::identity{}, std::string_view prefix = "");

}  // namespace qref
