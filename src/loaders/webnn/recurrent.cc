// gru and lstm, and their single cells.
#include "recipes/recurrent.h"

#include "graph/expressions.h"
#include "loaders/webnn/call.h"
#include "ops/gru.h"
#include "ops/lstm.h"
#include "tensor/error.h"

namespace qref::webnn {
namespace {

ops::Activation activation(const Call& op, Dim index) {
  const std::string& name = op["activations"].parts.at(index).word();
  if (name == "kRelu") return {ops::Activation::relu};
  return {name == "kSigmoid" ? ops::Activation::sigmoid : ops::Activation::tanh};
}

ops::Operator gru_operator(const Call& op, bool reverse) {
  return ops::Operator(ops::Gru{.type = op.input().type(),
                                .reverse = reverse,
                                .gate_activation = activation(op, 0),
                                .candidate_activation = activation(op, 1),
                                .reset_after_product = op["reset_after"].flag()});
}

ops::Operator lstm_operator(const Call& op, bool reverse) {
  return ops::Operator(ops::Lstm{.type = op.input().type(),
                                 .reverse = reverse,
                                 .gate_activation = activation(op, 0),
                                 .candidate_activation = activation(op, 1),
                                 .cell_activation = activation(op, 2),
                                 .output_peephole_reads_previous_cell = true});
}

/// The parameters in which gru and lstm differ.
struct Kind {
  ops::Operator (*make_operator)(const Call& op, bool reverse);
  Dims gate_order;  ///< For with_gates_reordered().
  bool has_cell_state;
};

Kind gru_kind(const Call& op) {
  return {gru_operator, op["layout"].word() == "kZrn" ? Dims{0, 1, 2} : Dims{1, 0, 2}, false};
}

Kind lstm_kind(const Call& op) {
  return {lstm_operator, op["layout"].word() == "kIfgo" ? Dims{0, 1, 2, 3} : Dims{0, 2, 3, 1}, true};
}

/// The operands beside x [steps, batch, inputs], each with an axis of directions. A single cell's lack that axis in
/// the file, so its `directions` is empty, and its states' names do not start with "initial_".
RecurrentOperands read_operands(const Call& op, const Kind& kind, Value x, const Shape& directions) {
  const Dim units = op["hidden_size"].integer();
  require(units > 0, "hidden_size is 0, expected at least 1");
  const Dim rows = std::ssize(kind.gate_order) * units;
  const auto operand = [&](std::string_view name, Shape shape) {
    shape.insert(shape.begin(), directions.begin(), directions.end());
    const Value value = op.input(name, x.type(), shape);
    return value && directions.empty() ? insert_axis(value, 0) : value;
  };
  const std::string initial = directions.empty() ? "" : "initial_";
  RecurrentOperands operands{.input = x,
                             .input_weights = operand("weight", {rows, x.dim(2)}),
                             .recurrent_weights = operand("recurrent_weight", {rows, units}),
                             .input_bias = operand("bias", {rows}),
                             .recurrent_bias = operand("recurrent_bias", {rows}),
                             .initial_hidden = operand(initial + "hidden_state", {x.dim(1), units})};
  if (kind.has_cell_state) {
    operands.initial_cell = operand(initial + "cell_state", {x.dim(1), units});
    operands.peephole_weights = operand("peephole_weight", {3 * units});
  }
  return with_gates_reordered(operands, kind.gate_order);
}

template <Kind (*kind_of)(const Call&)>
Values lower_sequence(const Call& op) {
  const Kind kind = kind_of(op);
  const Value x = op.input_of_rank("input", 3);
  require(op["steps"].integer() == x.dim(0), "steps is {}, expected the input's first extent, {}",
          op["steps"].integer(), x.dim(0));
  std::vector<ops::Operator> cells;
  if (op["direction"].word() != "kBackward") cells.push_back(kind.make_operator(op, false));
  if (op["direction"].word() != "kForward") cells.push_back(kind.make_operator(op, true));

  const RecurrentResults results = recurrent_directions(cells, read_operands(op, kind, x, {std::ssize(cells)}));
  expose_steps(op.lowering(), results);
  Values outputs{results.last_hidden};
  if (kind.has_cell_state) outputs.push_back(results.last_cell);
  if (op["return_sequence"].flag()) outputs.push_back(results.hidden_steps);
  return outputs;
}

template <Kind (*kind_of)(const Call&)>
Values lower_cell(const Call& op) {
  const Kind kind = kind_of(op);
  const Value x = insert_axis(op.input_of_rank("input", 2), 0);
  const RecurrentResults results =
      recurrent_directions({kind.make_operator(op, false)}, read_operands(op, kind, x, {}));
  expose_steps(op.lowering(), results, [](Value steps) { return remove_axes(steps, {0, 1}); });
  Values outputs{remove_axes(results.last_hidden, {0})};
  if (kind.has_cell_state) outputs.push_back(remove_axes(results.last_cell, {0}));
  return outputs;
}

}  // namespace

Rows recurrent_rows() {
  return {{"gru", floats(), lower_sequence<gru_kind>},
          {"gru_cell", floats(), lower_cell<gru_kind>},
          {"lstm", floats(), lower_sequence<lstm_kind>},
          {"lstm_cell", floats(), lower_cell<lstm_kind>}};
}

}  // namespace qref::webnn
