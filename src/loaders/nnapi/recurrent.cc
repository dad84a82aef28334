// The float recurrent operations: RNN and LSTM, for one step or a sequence in one or both directions, and SVDF.
#include "recipes/recurrent.h"

#include "loaders/nnapi/lstm_weights.h"
#include "ops/lstm.h"
#include "ops/movement.h"
#include "ops/rnn.h"

namespace qref::nnapi {
namespace {

using enum OperationType;
using ops::Activation;

constexpr std::string_view kForward = "forward_";
constexpr std::string_view kBackward = "backward_";

Activation activation_of(const Op& op) {
  switch (const Dim code = op.integer("activation")) {
    case 0: return {Activation::identity};
    case 1: return {Activation::relu};
    case 2: return {Activation::bounded, -1, 1};
    case 3: return {Activation::bounded, 0, 6};
    case 4: return {Activation::tanh};
    case 6: return {Activation::sigmoid};
    default: invalid("{} is {}, expected 0 to 4, or 6", op.describe("activation"), code);
  }
}

/// Between the operation's own layout of a sequence and the IR's [steps, batch, n]. It is its own inverse.
Value swap_unless_time_major(const Op& op, Value sequence) {
  const bool is_integer = op.operand("time_major").type == OperandType::INT32;
  const bool time_major = is_integer ? op.integer_from("time_major", 0, 1) != 0 : op.flag("time_major");
  return time_major ? sequence : transpose(sequence, {1, 0, 2});
}

/// What one direction reads, as [steps, batch, n]. `auxiliary` meets weights of its own, and may be absent.
struct Sequences {
  Value main;
  Value auxiliary;

  Dim batch() const { return main.dim(1); }
  Value joined() const { return auxiliary ? concat({main, auxiliary}, 2) : main; }
};

/// One direction of RNN or LSTM, whose operands' names start with `direction`.
using Layer = RecurrentResults (*)(const Op& op, std::string_view direction, const Sequences& x);

RecurrentResults rnn_layer(const Op& op, std::string_view direction, const Sequences& x) {
  const auto operand = [&](std::string_view name, const Shape& shape) {
    return op.input_of_shape(text("{}{}", direction, name), shape);
  };
  Value weights = operand("weights", {kUnknownExtent, x.main.dim(2)});
  const Dim units = weights.dim(0);
  if (x.auxiliary) weights = concat({weights, operand("auxiliary_weights", {units, x.auxiliary.dim(2)})}, 1);
  const ops::Rnn rnn{.type = x.main.type(), .reverse = direction == kBackward, .activation = activation_of(op)};
  return recurrent_layer(ops::Operator(rnn), {.input = x.joined(),
                                              .input_weights = weights,
                                              .recurrent_weights = operand("recurrent_weights", {units, units}),
                                              .input_bias = operand("bias", {units}),
                                              .initial_hidden = operand("previous_output", {x.batch(), units})});
}

double clip_of(const Op& op, Key key) {
  const double clip = op.real(key);
  if (!(clip >= 0)) invalid("{} is {}, expected at least 0", op.describe(key), clip);
  return clip > 0 ? clip : ops::kNoClip;
}

RecurrentResults lstm_layer(const Op& op, std::string_view direction, const Sequences& x) {
  const LstmWeights weights = read_lstm_weights(op, direction, x.main.dim(2));
  if (weights.projection_bias && !weights.projection) {
    const std::string bias = text("{}projection_bias", direction);
    defer_if_a_run_may_omit(op, bias);
    invalid("{} is given, but there are no projection weights", op.describe(bias));
  }
  Value input_weights = stacked_gates(weights.input);
  if (x.auxiliary) {
    const Shape shape{weights.units, x.auxiliary.dim(2)};
    const PerGate auxiliary = read_all_or_none(op, &GateNames::auxiliary_weights, direction, weights.coupled, shape);
    input_weights = concat({input_weights, stacked_gates(auxiliary)}, 1);
  }
  const ops::Lstm lstm{.type = x.main.type(),
                       .reverse = direction == kBackward,
                       .candidate_activation = activation_of(op),
                       .cell_activation = activation_of(op),
                       .coupling = weights.coupled ? ops::Lstm::input_from_forget : ops::Lstm::uncoupled,
                       .cell_clip = clip_of(op, "cell_clip"),
                       .projection_clip = clip_of(op, "projection_clip")};
  return recurrent_layer(
      ops::Operator(lstm),
      {.input = x.joined(),
       .input_weights = input_weights,
       .recurrent_weights = stacked_gates(weights.recurrent),
       .input_bias = stacked_gates(weights.bias),
       .initial_hidden = op.input_of_shape(text("{}previous_output", direction), {x.batch(), weights.outputs}),
       .initial_cell = op.input_of_shape(text("{}previous_cell", direction), {x.batch(), weights.units}),
       .peephole_weights = stacked_gates(weights.peephole),
       .layer_norm_weights = stacked_gates(weights.layer_norm),
       .projection_weights = weights.projection,
       .projection_bias = weights.projection_bias});
}

RecurrentResults one_step(const Op& op, Layer layer) {
  const RecurrentResults results = layer(op, "", {insert_axis(op.input_of_rank("input", 2), 0)});
  expose_steps(op.lowering(), results, [](Value steps) { return remove_axes(steps, {0}); });
  return results;
}

void lower_rnn(Op& op) {
  const Value hidden = one_step(op, rnn_layer).last_hidden;
  op.set_output("next_output", hidden);
  op.set_output("output", hidden);
}

void lower_lstm(Op& op) {
  const RecurrentResults results = one_step(op, lstm_layer);
  // NNAPI gives the scratch buffer's size but not its contents. It gets the gates that have weights.
  const Dim units = results.last_cell.dim(1);
  const Dim first = op.optional_input("input_to_input_weights") ? 0 : units;
  op.set_output("scratch", slice(remove_axes(results.gate_steps, {0}), 1, first, 4 * units - first));
  op.set_output("next_output", results.last_hidden);
  op.set_output("next_cell", results.last_cell);
  op.set_output("output", results.last_hidden);
}

RecurrentResults whole_sequence(const Op& op, Layer layer, std::string_view direction, const Sequences& x) {
  RecurrentResults results = layer(op, direction, x);
  const auto to_own_layout = [&](Value steps) { return swap_unless_time_major(op, steps); };
  expose_steps(op.lowering(), results, to_own_layout, direction);
  results.hidden_steps = to_own_layout(results.hidden_steps);
  return results;
}

/// The outputs are the sequences, and then either every layer's last states or none.
void set_sequence_outputs(const Op& op, Values outputs, const std::vector<RecurrentResults>& layers) {
  const Dim without_states = std::ssize(outputs);
  for (const RecurrentResults& layer : layers) {
    outputs.push_back(layer.last_hidden);
    if (layer.last_cell) outputs.push_back(layer.last_cell);
  }
  require(op.output_count() == without_states || op.output_count() == std::ssize(outputs),
          "it has {} outputs, expected {}, or {} with the last states", op.output_count(), without_states,
          outputs.size());
  for (Dim i = 0; i < op.output_count(); ++i) op.set_output(Key::output(i), outputs[i]);
}

template <Layer layer>
void lower_unidirectional(Op& op) {
  const Value x = swap_unless_time_major(op, op.input_of_rank("input", 3));
  const RecurrentResults results = whole_sequence(op, layer, "", {x});
  set_sequence_outputs(op, {results.hidden_steps}, {results});
}

bool has_auxiliary_weights(const Op& op) {
  const auto has = [&](std::string_view direction) {
    bool any = static_cast<bool>(op.optional_input(text("{}auxiliary_weights", direction)));
    for (int gate = 0; gate < 4; ++gate) any = any || op.optional_input(GateNames(gate, direction).auxiliary_weights);
    return any;
  };
  const bool any = has(kForward) || has(kBackward);
  if (any && !(has(kForward) && has(kBackward) && op.optional_input("auxiliary_input"))) {
    op.lowering().defer_to_run();  // Which may omit the weights.
    invalid("there are auxiliary weights, expected them in both directions and with an auxiliary input");
  }
  return any;
}

/// With auxiliary weights both directions read both inputs. Without them the backward direction reads the auxiliary
/// input, if there is one, in place of the main one.
template <Layer layer>
void lower_bidirectional(Op& op) {
  const Value input = op.input_of_rank("input", 3);
  Sequences forward_input{swap_unless_time_major(op, input)};
  Sequences backward_input = forward_input;
  const bool cross_linked = has_auxiliary_weights(op);
  if (op.optional_input("auxiliary_input")) {
    const Value auxiliary =
        swap_unless_time_major(op, op.input_of_shape("auxiliary_input", {input.dim(0), input.dim(1), kUnknownExtent}));
    if (cross_linked) {
      forward_input.auxiliary = backward_input.auxiliary = auxiliary;
    } else {
      backward_input.main = auxiliary;
    }
  }
  const RecurrentResults forward = whole_sequence(op, layer, kForward, forward_input);
  const RecurrentResults backward = whole_sequence(op, layer, kBackward, backward_input);
  Values sequences{forward.hidden_steps, backward.hidden_steps};
  if (op.flag("merge_outputs")) sequences = {concat(sequences, 2)};
  set_sequence_outputs(op, sequences, {forward, backward});
}

void lower_svdf(Op& op) {
  const Value x = op.input_of_rank("input", 2);
  const Value feature_weights = op.input_of_shape("feature_weights", {kUnknownExtent, x.dim(1)});
  const Dim batch = x.dim(0);
  const Dim filters = feature_weights.dim(0);
  const Value time_weights = op.input_of_shape("time_weights", {filters, kUnknownExtent});
  const Dim slots = time_weights.dim(1);
  const Value state = op.input_of_shape("previous_state", {batch, time_weights.size()});
  const Dim rank = op.integer_from("rank", 1);
  require(filters % rank == 0, "{} is {}, expected a divisor of the {} filters", op.describe("rank"), rank, filters);
  const Dim units = filters / rank;
  const Value bias = op.optional_input("bias") ? op.input_of_shape("bias", {units}) : Value();

  const SvdfResults results =
      float_svdf({x, feature_weights, time_weights, bias,
                  slice(reshape(state, {batch, filters, slots}), 2, 0, slots - 1), rank, activation_of(op)});
  // NNAPI's state has each filter's memory one step on, with 0 in the slot for the next response.
  const Value shifted = emit(ops::Pad{.before = {0, 0, -1}, .after = {0, 0, 1}}, {results.memory, {}});
  op.set_output("next_state", reshape(shifted, state.shape()));
  op.set_output("output", results.output);
}

std::string rnn_words(std::string_view direction) {
  return text(" {0}weights:T {0}recurrent_weights:T {0}bias:T {0}previous_output:T ", direction);
}

std::string lstm_words(std::string_view direction) { return lstm_weight_words(direction, "T", "T", "T"); }

std::string layer_norm_words(std::string_view direction) {
  return gate_words(&GateNames::layer_norm_weights, direction, "T");
}

}  // namespace

Rows recurrent_rows() {
  static const std::string rnn = "input:T" + rnn_words("") + "activation -> next_output:T output:T";
  static const std::string sequence_rnn =
      "input:T" + rnn_words("") + "activation time_major -> output:T | next_output:T";
  static const std::string bidirectional_rnn =
      "input:T" + rnn_words(kForward) + rnn_words(kBackward) +
      "auxiliary_input?:T forward_auxiliary_weights?:T backward_auxiliary_weights?:T "
      "activation time_major:BOOL merge_outputs:BOOL -> output:T | output:T | output:T | output:T";

  const std::string lstm_start =
      "input:T" + lstm_words("") + "previous_output:T previous_cell:T activation cell_clip:F projection_clip:F ";
  static const std::string lstm =
      lstm_start + "|" + layer_norm_words("") + "-> scratch:T next_output:T next_cell:T output:T";
  static const std::string sequence_lstm =
      lstm_start + "time_major:BOOL" + layer_norm_words("") + "-> output:T | next_output:T next_cell:T";
  static const std::string bidirectional_lstm =
      "input:T" + lstm_words(kForward) + lstm_words(kBackward) +
      "forward_previous_output:T forward_previous_cell:T backward_previous_output:T backward_previous_cell:T "
      "auxiliary_input?:T" +
      gate_words(&GateNames::auxiliary_weights, kForward, "T") +
      gate_words(&GateNames::auxiliary_weights, kBackward, "T") +
      "activation cell_clip:F projection_clip:F merge_outputs:BOOL time_major:BOOL" + layer_norm_words(kForward) +
      layer_norm_words(kBackward) + "-> output:T | output:T | output:T output:T output:T | output:T";

  return {
      {RNN, kFloats, rnn, lower_rnn},
      {UNIDIRECTIONAL_SEQUENCE_RNN, kFloats, sequence_rnn, lower_unidirectional<rnn_layer>},
      {BIDIRECTIONAL_SEQUENCE_RNN, kFloats, bidirectional_rnn, lower_bidirectional<rnn_layer>},
      {LSTM, kFloats, lstm, lower_lstm},
      {UNIDIRECTIONAL_SEQUENCE_LSTM, kFloats, sequence_lstm, lower_unidirectional<lstm_layer>},
      {BIDIRECTIONAL_SEQUENCE_LSTM, kFloats, bidirectional_lstm, lower_bidirectional<lstm_layer>},
      {SVDF, kFloats,
       "input:T feature_weights:T time_weights:T bias?:T previous_state:T rank activation -> next_state:T output:T",
       lower_svdf},
  };
}

}  // namespace qref::nnapi
