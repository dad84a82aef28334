// Lowering recurrent layers onto Rnn, Gru and Lstm.
#pragma once

#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "graph/lowering.h"
#include "ops/activation.h"
#include "recipes/quantized.h"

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

/// An LSTM operand from one value for each gate: input, forget, cell, output. Absent if the forget gate has none.
/// A coupled input gate has none either; the forget gate's rows fill its place, and count for nothing.
Value stacked_gates(const std::array<Value, 4>& gates);

/// Each filter remembers its last responses to x. A unit is the sum of `rank` filters' memories, weighted by time.
struct Svdf {
  Value x;                ///< [batch, n]
  Value feature_weights;  ///< [filters, n]
  Value time_weights;     ///< [filters, slots]
  Value bias;             ///< [filters / rank], or absent.
  Value older_responses;  ///< [batch, filters, slots - 1], oldest first.
  Dim rank;
  ops::Activation activation;  ///< identity, relu, bounded, tanh or sigmoid.
};
struct SvdfResults {
  Value output;
  Value memory;  ///< [batch, filters, slots]: the older responses, and then this step's.
};
SvdfResults float_svdf(const Svdf& layer);

struct SvdfQuantization {
  Encoding x;
  float feature_scale;
  float time_scale;
  Encoding memory;  ///< int16 or int8, like the time weights.
  Encoding output;
};

/// With S a requantization, a response is S(F x^; s_x s_F / s_memory), saturated, plus the memory's zero point, which
/// wraps. The output is S(sum; s_memory s_T / s_output), of a sum that wraps in int32. There is no activation.
SvdfResults quantized_svdf(Lowering& op, const Svdf& layer, const SvdfQuantization& units);

}  // namespace qref
