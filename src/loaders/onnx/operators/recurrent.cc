// RNN, GRU, LSTM and com.microsoft's DynamicQuantizeLSTM.
#include "recipes/recurrent.h"
#include "tensor/words.h"

#include <algorithm>
#include <optional>

#include "graph/expressions.h"
#include "loaders/onnx/quantized/qlinear.h"
#include "ops/gru.h"
#include "ops/lstm.h"
#include "ops/quantize.h"
#include "ops/rnn.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

using ops::Activation;

struct ActivationRow {
  std::string_view name;
  Activation::Function function;
  std::optional<float> alpha;  ///< The default, if the function has this parameter.
  std::optional<float> beta;
};

constexpr ActivationRow kActivations[] = {
    {"Relu", Activation::relu},
    {"Tanh", Activation::tanh},
    {"Sigmoid", Activation::sigmoid},
    {"Affine", Activation::affine, 1, 0},
    {"LeakyRelu", Activation::leaky_relu, 0.01F},
    {"ThresholdedRelu", Activation::thresholded_relu, 1},
    {"ScaledTanh", Activation::scaled_tanh, 1, 1},
    {"HardSigmoid", Activation::hard_sigmoid, 0.2F, 0.5F},
    {"Elu", Activation::elu, 1},
    {"Softsign", Activation::softsign},
    {"Softplus", Activation::softplus},
};

const ActivationRow& activation_named(std::string_view name) {
  std::vector<std::string> names;
  for (const ActivationRow& row : kActivations) {
    if (lower_case(row.name) == lower_case(name)) return row;
    names.emplace_back(row.name);
  }
  invalid("an activation is \"{}\", expected one of {}", name, names);
}

/// Hands out the values of activation_alpha or activation_beta, in turn, to the functions that have the parameter.
class ParameterQueue {
 public:
  explicit ParameterQueue(std::vector<double> values) : values_(std::move(values)) {}

  double take(std::optional<float> otherwise) {
    if (!otherwise) return 0;
    return next_ < values_.size() ? values_[next_++] : *otherwise;
  }

 private:
  std::vector<double> values_;
  std::size_t next_ = 0;
};

struct Direction {
  bool reverse = false;
  std::vector<Activation> activations;
};

/// `defaults` are one direction's activations. Each of them is given the node's clip.
std::vector<Direction> directions_of(const OnnxNode& node, const std::vector<std::string>& defaults) {
  std::vector<Direction> directions;
  if (node.string("direction") != "reverse") directions.push_back({.reverse = false});
  if (node.string("direction", "forward") != "forward") directions.push_back({.reverse = true});

  const std::vector<std::string> names = node.has("activations") ? node.strings("activations") : defaults;
  const std::size_t needed = directions.size() * defaults.size();
  // ONNX's default for RNN lists two activations, whatever the direction.
  const bool like_rnns_default = defaults.size() == 1 && names.size() == 2;
  require(!node.has("activations") || names.size() == needed || like_rnns_default,
          "activations has {} names, expected {}: {} for each direction", names.size(), needed, defaults.size());
  const double clip = node.has("clip") ? node.real("clip") : ops::kNoClip;
  require(clip > 0, "clip is {}, expected more than 0", clip);

  ParameterQueue alphas(node.reals("activation_alpha"));
  ParameterQueue betas(node.reals("activation_beta"));
  for (std::size_t i = 0; i < needed; ++i) {
    const ActivationRow& row = activation_named(names[i % names.size()]);
    directions[i / defaults.size()].activations.push_back(
        {.function = row.function, .alpha = alphas.take(row.alpha), .beta = betas.take(row.beta), .clip = clip});
  }
  return directions;
}

bool is_batch_first(const OnnxNode& node) {
  const Dim layout = node.integer("layout", 0);
  require(layout == 0 || layout == 1, "layout is {}, expected 0 or 1", layout);
  return layout == 1;
}

Value with_shape(std::string_view name, Value x, const Shape& shape) {
  if (x) require(x.shape() == shape, "{} has shape {}, expected {}", name, x.shape(), shape);
  return x;
}

/// The node's operands in the IR's layout, but with its gates in ONNX's order. x, w and r stand for the first three.
RecurrentOperands operands_of(const Lowering& op, const OnnxNode& node, const Values& xwr, Dim directions, Dim gates) {
  const bool batch_first = is_batch_first(node);
  require(xwr[0].rank() == 3 && xwr[2].rank() == 3, "X and R have shapes {} and {}, expected rank 3", xwr[0].shape(),
          xwr[2].shape());
  const Value x = batch_first ? transpose(xwr[0], {1, 0, 2}) : xwr[0];
  const Dim batch = x.dim(1);
  const Dim units = node.integer("hidden_size", xwr[2].dim(2));
  require(units > 0, "hidden_size is {}, expected at least 1", units);
  const Dim rows = checked_multiply(gates, units);
  const auto state = [&](std::string_view name, Dim position) {
    const Value given = op.optional_input(position);
    if (!batch_first || !given) return with_shape(name, given, {directions, batch, units});
    return transpose(with_shape(name, given, {batch, directions, units}), {1, 0, 2});
  };
  const Value bias = with_shape("B", op.optional_input(3), {directions, checked_multiply(2, rows)});
  return {.input = x,
          .input_weights = with_shape("W", xwr[1], {directions, rows, x.dim(2)}),
          .recurrent_weights = with_shape("R", xwr[2], {directions, rows, units}),
          .input_bias = bias ? slice(bias, 1, 0, rows) : bias,
          .recurrent_bias = bias ? slice(bias, 1, rows, rows) : bias,
          .initial_hidden = state("initial_h", 5),
          .lengths = with_shape("sequence_lens", op.optional_input(4), {batch}),
          .initial_cell = state("initial_c", 6),
          .peephole_weights = with_shape("P", op.optional_input(7), {directions, checked_multiply(3, units)})};
}

void set_outputs(Lowering& op, const OnnxNode& node, const RecurrentResults& results) {
  const bool batch_first = is_batch_first(node);
  const auto in_layout = [&](Value x) { return batch_first ? move_axis(x, x.rank() - 2, 0) : x; };
  op.set_output(0, in_layout(results.hidden_steps));
  op.set_output(1, in_layout(results.last_hidden));
  if (results.last_cell) op.set_output(2, in_layout(results.last_cell));
  expose_steps(op, results, in_layout);
}

void rnn(Lowering& op, const OnnxNode& node) {
  std::vector<ops::Operator> cells;
  for (const Direction& direction : directions_of(node, {"Tanh"})) {
    cells.emplace_back(
        ops::Rnn{.type = op.input(0).type(), .reverse = direction.reverse, .activation = direction.activations[0]});
  }
  set_outputs(op, node, recurrent_directions(cells, operands_of(op, node, op.inputs(), std::ssize(cells), 1)));
}

void gru(Lowering& op, const OnnxNode& node) {
  std::vector<ops::Operator> cells;
  for (const Direction& direction : directions_of(node, {"Sigmoid", "Tanh"})) {
    cells.emplace_back(ops::Gru{.type = op.input(0).type(),
                                .reverse = direction.reverse,
                                .gate_activation = direction.activations[0],
                                .candidate_activation = direction.activations[1],
                                .reset_after_product = node.flag("linear_before_reset")});
  }
  set_outputs(op, node, recurrent_directions(cells, operands_of(op, node, op.inputs(), std::ssize(cells), 3)));
}

void lstm_of(Lowering& op, const OnnxNode& node, const Values& xwr, bool quantize_hidden) {
  std::vector<ops::Operator> cells;
  for (Direction& direction : directions_of(node, {"Sigmoid", "Tanh", "Tanh"})) {
    direction.activations[2].clip = ops::kNoClip;  // The clip is for the gates' sums, not for the cell state.
    cells.emplace_back(
        ops::Lstm{.type = op.input(0).type(),
                  .reverse = direction.reverse,
                  .gate_activation = direction.activations[0],
                  .candidate_activation = direction.activations[1],
                  .cell_activation = direction.activations[2],
                  .coupling = node.flag("input_forget") ? ops::Lstm::forget_from_input : ops::Lstm::uncoupled,
                  .quantize_hidden = quantize_hidden});
  }
  const RecurrentOperands iofc = operands_of(op, node, xwr, std::ssize(cells), 4);
  set_outputs(op, node, recurrent_directions(cells, with_gates_reordered(iofc, {0, 2, 3, 1})));
}

void lstm(Lowering& op, const OnnxNode& node) { lstm_of(op, node, op.inputs(), false); }

/// (x - zero) * scale in binary64, where it is exact.
Value exact_value(Value x, Value scale, Value zero) {
  return emit(ops::Dequantize{.type = ElementType::float64, .precision = ElementType::float64}, {x, scale, zero});
}

/// From 8-bit [directions, n, 4 * units], with parameters for each direction or each column, to LSTM's own layout.
Value dequantized_weights(const Lowering& op, std::string_view name, Dim position, Dim scale_position) {
  const Value weights = op.input(position);
  require(weights.rank() == 3, "{} has shape {}, expected rank 3", name, weights.shape());
  const auto parameter = [&](Dim at) {
    const Value given = op.input(at);
    const Shape for_directions{weights.dim(0)};
    const Shape for_columns{weights.dim(0), weights.dim(2)};
    require(given.shape() == for_directions || given.shape() == for_columns,
            "{}'s scale or zero point has shape {}, expected {} or {}", name, given.shape(), for_directions,
            for_columns);
    return reshape(given, {weights.dim(0), 1, given.rank() == 1 ? 1 : weights.dim(2)});
  };
  return transpose(exact_value(weights, parameter(scale_position), parameter(scale_position + 1)), {0, 2, 1});
}

void dynamic_quantize_lstm(Lowering& op, const OnnxNode& node) {
  const auto [scale, zero] = dynamic_encoding(op.input(0));
  const Value x = emit(ops::Quantize{.type = ElementType::uint8}, {op.input(0), scale, zero});
  const Values xwr{exact_value(x, scale, zero), dequantized_weights(op, "W", 1, 8),
                   dequantized_weights(op, "R", 2, 10)};
  lstm_of(op, node, xwr, true);
}

}  // namespace

OperatorRows recurrent_operators() {
  static const std::string of_all =
      "activation_alpha:floats activation_beta:floats activations:strings clip:float "
      "direction:forward|reverse|bidirectional hidden_size:int";
  static const std::string of_rnn = of_all + " layout@14:int output_sequence@1-6:int";
  static const std::string of_gru = of_rnn + " linear_before_reset@3:int";
  static const std::string of_lstm = of_rnn + " input_forget:int";
  static const std::string of_dynamic_lstm = of_all + " input_forget:int";
  constexpr std::string_view kOneState = "X:T W:T R:T B:T? sequence_lens:int32? initial_h:T? -> Y:T? Y_h:T?";
  constexpr std::string_view kFloats = "T=floats|bfloat16@22";
  static const OperatorRow rows[] = {
      {"RNN", kOneState, of_rnn, kFloats, rnn},
      {"GRU", kOneState, of_gru, kFloats, gru},
      {"LSTM", "X:T W:T R:T B:T? sequence_lens:int32? initial_h:T? initial_c:T? P:T? -> Y:T? Y_h:T? Y_c:T?", of_lstm,
       kFloats, lstm},
      {"com.microsoft.DynamicQuantizeLSTM",
       "X:T W:Q R:Q B:T? sequence_lens:int32? initial_h:T? initial_c:T? P:T? W_scale:T W_zero_point:Q R_scale:T "
       "R_zero_point:Q -> Y:T? Y_h:T? Y_c:T?",
       of_dynamic_lstm, "T=float32 Q=bytes", dynamic_quantize_lstm},
  };
  return rows;
}

}  // namespace qref::onnx
