// Recurrent layers: RNN and LSTM, for one step or a sequence in one or both directions, and SVDF.
#include "recipes/recurrent.h"

#include <algorithm>
#include <array>

#include "loaders/tflite/operators/lstm.h"
#include "ops/rnn.h"

namespace qref::tflite {
namespace {

using enum ElementType;

Direction one_step(const Op& op, Types types) {
  op.input_of_type(0, types);
  return {Layout::one_step, op.input_of_rank(0, 2)};
}

Direction sequence(const Op& op, Types types) {
  op.input_of_type(0, types);
  return {op.flag("time_major") ? Layout::time_major : Layout::batch_major, op.input_of_rank(0, 3)};
}

/// The forward and the backward direction. The inputs after `auxiliary_input` are auxiliary weights. With those, both
/// directions read both inputs. Without them the backward one reads the auxiliary input, if any, in place of the first.
std::array<Direction, 2> both_directions(const Op& op, Dim auxiliary_input) {
  Direction forward = sequence(op, {float32});
  Direction backward = forward;
  forward.prefix = "forward_";
  backward.prefix = "backward_";
  backward.reverse = true;
  const bool has_weights = std::any_of(op.inputs().begin() + auxiliary_input + 1, op.inputs().end(),
                                       [](Value weights) { return static_cast<bool>(weights); });
  if (!has_weights && !op.optional_input(auxiliary_input)) return {forward, backward};
  const Value auxiliary = input_of(op, auxiliary_input, float32, {forward.x.dim(0), forward.x.dim(1), kUnknownExtent});
  if (has_weights) {
    forward.auxiliary = backward.auxiliary = auxiliary;
  } else {
    backward.x = auxiliary;
  }
  return {forward, backward};
}

void set_both_outputs(const Op& op, Value forward, Value backward) {
  const bool merged = op.flag("merge_outputs");
  require(op.output_count() == (merged ? 1 : 2), "it has {} outputs, expected 1 with merge_outputs and otherwise 2",
          op.output_count());
  if (merged) return op.set_output(concat({forward, backward}, 2));
  op.set_output(forward, 0);
  op.set_output(backward, 1);
}

// RNN

/// The inputs from `first` on are the weights, the recurrent weights, the bias and the state.
Value rnn_direction(const Op& op, Dim first, const Direction& direction, Dim auxiliary_weights = 0) {
  const FloatWeights weights(op, first);
  Value input_weights = weights.matrix(first, {kUnknownExtent, direction.x.dim(-1)});
  const Dim units = input_weights.dim(0);
  if (direction.auxiliary)
    input_weights = concat({input_weights, weights.matrix(auxiliary_weights, {units, direction.auxiliary.dim(-1)})}, 1);
  const ops::Rnn rnn{.reverse = direction.reverse, .activation = cell_activation(op), .hidden_rows = weights.rows()};
  const RecurrentResults results = recurrent_layer(
      ops::Operator(rnn), {.input = weights.operand(direction),
                           .input_weights = input_weights,
                           .recurrent_weights = weights.matrix(first + 1, {units, units}),
                           .input_bias = input_of(op, first + 2, float32, {units}),
                           .initial_hidden = state_of(op, first + 3, float32, {direction.batch(), units})});
  keep_last_step(op, first + 3, results.hidden_steps, direction.reverse);
  return from_steps(direction.layout, results.hidden_steps);
}

void lower_rnn(Op& op) { op.set_output(rnn_direction(op, 1, one_step(op, {float32}))); }
void lower_sequence_rnn(Op& op) { op.set_output(rnn_direction(op, 1, sequence(op, {float32}))); }

void lower_bidirectional_rnn(Op& op) {
  const auto [forward, backward] = both_directions(op, 9);
  const Value forward_steps = rnn_direction(op, 1, forward, 10);
  set_both_outputs(op, forward_steps, rnn_direction(op, 5, backward, 11));
}

// LSTM

void lower_one_way_lstm(const Op& op, const Direction& direction) {
  require((op.input_count() == 20 || op.input_count() == 24) && op.output_count() == 1,
          "it has {} inputs and {} outputs, expected 20 or 24, and 1", op.input_count(), op.output_count());
  op.set_output(lstm_direction(op, {.weights = 1, .state = 18, .layer_norm = 20}, direction));
}

void lower_lstm(Op& op) {
  constexpr Dim kFull = 0;
  constexpr Dim kBasic = 1;
  const Dim kernel = op.integer("kernel_type");
  require(kernel == kFull || kernel == kBasic, "kernel_type is {}, expected FULL or BASIC", kernel);
  if (kernel == kBasic) return lower_basic_lstm(op);
  lower_one_way_lstm(op, one_step(op, {float32, int8}));
}

void lower_sequence_lstm(Op& op) { lower_one_way_lstm(op, sequence(op, {float32, int8, int16})); }

void lower_bidirectional_lstm(Op& op) {
  const auto [forward, backward] = both_directions(op, 39);
  const Value forward_steps = lstm_direction(op, {.weights = 1, .state = 35, .auxiliary_weights = 40}, forward);
  set_both_outputs(op, forward_steps,
                   lstm_direction(op, {.weights = 18, .state = 37, .auxiliary_weights = 44}, backward));
}

// SVDF

constexpr Dim kFeatureWeights = 1;
constexpr Dim kTimeWeights = 2;
constexpr Dim kBias = 3;
constexpr Dim kMemory = 4;

SvdfResults svdf_of_floats(const Op& op, Svdf layer) {
  const FloatWeights weights(op, kFeatureWeights);
  layer.x = weights.operand(layer.x, "input");
  layer.feature_weights = weights.matrix(kFeatureWeights, layer.feature_weights.shape());
  layer.time_weights = weights.elementwise(kTimeWeights, layer.time_weights.shape());
  const SvdfResults results = float_svdf(layer);
  return {cast(results.output, float32), cast(results.memory, float32)};
}

// Neither engine applies an activation. LiteRT, which has only the int16 state, insists that RELU be declared.
SvdfResults svdf_of_integers(const Op& op, const Svdf& layer) {
  const ElementType state_type = layer.older_responses.type();
  const auto activation = layer.activation.function;
  require(activation == ops::Activation::relu || (activation == ops::Activation::identity && state_type == int8),
          "the activation is {}, expected RELU", op.statement().option("fused_activation_function").text);
  op.input_of_type(kFeatureWeights, {int8});
  op.input_of_type(kTimeWeights, {state_type});
  op.input_like_output(0);
  if (state_type == int16) symmetric_scale(op, kMemory);
  return quantized_svdf(op.lowering(), layer,
                        {.x = op.quantized(0).encoding(),
                         .feature_scale = symmetric_scale(op, kFeatureWeights),
                         .time_scale = symmetric_scale(op, kTimeWeights),
                         .memory = op.quantized(kMemory).encoding(),
                         .output = op.output_encoding()});
}

void lower_svdf(Op& op) {
  const Value x = one_step(op, {float32, int8}).x;
  const bool has_floats = is_float(x.type());
  const Value feature_weights = op.input_of_shape(kFeatureWeights, {kUnknownExtent, x.dim(1)});
  const Dim filters = feature_weights.dim(0);
  const Value time_weights = op.input_of_shape(kTimeWeights, {filters, kUnknownExtent});
  const Dim slots = time_weights.dim(1);
  require(slots > 0, "the time weights have shape {}, expected a column or more", time_weights.shape());
  const Dim rank = op.integer_from("rank", 1);
  require(filters % rank == 0, "rank is {}, expected a divisor of the {} filters", rank, filters);
  const ElementType state_type = has_floats ? float32 : op.input_of_type(kMemory, {int8, int16}).type();
  const Value memory = state_of(op, kMemory, state_type, {x.dim(0), filters, slots});
  const Value bias =
      op.optional_input(kBias) ? input_of(op, kBias, has_floats ? float32 : int32, {filters / rank}) : Value();

  const Svdf layer{x, feature_weights, time_weights, bias, slice(memory, 2, 1, slots - 1), rank, cell_activation(op)};
  const SvdfResults results = has_floats ? svdf_of_floats(op, layer) : svdf_of_integers(op, layer);
  op.set_output(results.output);
  op.set_state(kMemory, results.memory);
}

}  // namespace

Rows recurrent_rows() {
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM",
       48,
       {1, 2},
       lower_bidirectional_lstm,
       "BidirectionalSequenceLSTMOptions",
       {35, 36, 37, 38}},
      {"BIDIRECTIONAL_SEQUENCE_RNN", 12, {1, 2}, lower_bidirectional_rnn, "BidirectionalSequenceRNNOptions", {4, 8}},
      {"LSTM", {5, 24}, {1, 4}, lower_lstm, "LSTMOptions", {1, 4, 18, 19}},
      {"RNN", 5, 1, lower_rnn, "RNNOptions", {4}},
      {"SVDF", 5, 1, lower_svdf, "SVDFOptions", {kMemory}},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", {20, 24}, 1, lower_sequence_lstm, "UnidirectionalSequenceLSTMOptions", {18, 19}},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", 5, 1, lower_sequence_rnn, "SequenceRNNOptions", {4}},
  };
}

}  // namespace qref::tflite
