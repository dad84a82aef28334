#include "loaders/tflite/operators/lstm.h"

#include <algorithm>
#include <array>
#include <functional>

#include "ops/lstm.h"
#include "recipes/rearrange.h"
#include "recipes/recurrent.h"
#include "recipes/table_lstm.h"

namespace qref::tflite {
namespace {

using enum ElementType;
using enum ops::QuantizedLstm::Gate;

/// For each gate, the input that holds one kind of its operands, if it has that kind.
using PerGate = std::array<std::optional<Dim>, 4>;

/// Which operands a direction has. Each kind is there for every gate that can have it, or for none.
class Operands {
 public:
  Operands(const Op& op, const LstmInputs& at) : op_(op), coupled_(!op.optional_input(at.weights)) {
    input = all(at.weights);
    recurrent = all(at.weights + 4);
    bias = all(at.weights + 11);
    if (coupled_) {
      for (const Dim index : {at.weights + 4, at.weights + 11}) {
        if (!op.optional_input(index)) continue;
        invalid("\"{}\" is given, but the input gate has no input weights", op.input_tensor(index).name);
      }
    }
    if (has_any({at.weights + 8, at.weights + 9, at.weights + 10}))
      peephole = {of_input_gate(at.weights + 8), at.weights + 9, {}, at.weights + 10};
    if (has_any({at.layer_norm + 1, at.layer_norm + 2, at.layer_norm + 3})) layer_norm = all(at.layer_norm);
    if (op.optional_input(at.auxiliary_weights + 1)) auxiliary = all(at.auxiliary_weights);
    if (op.optional_input(at.weights + 15)) projection = at.weights + 15;
    if (op.optional_input(at.weights + 16)) projection_bias = at.weights + 16;
    require(projection || !projection_bias, "there is a projection bias, but there are no projection weights");

    units = op.input_of_rank(*input[output_gate], 2).dim(0);
    outputs = projection ? op.input_of_rank(*projection, 2).dim(0) : units;
  }

  /// CIFG: the input gate is 1 less the forget gate.
  bool is_coupled() const { return coupled_; }
  bool is_plain() const { return !coupled_ && !peephole[output_gate] && !layer_norm[output_gate] && !projection; }

  PerGate input;
  PerGate recurrent;
  PerGate peephole;
  PerGate bias;
  PerGate layer_norm;
  PerGate auxiliary;
  std::optional<Dim> projection;
  std::optional<Dim> projection_bias;
  Dim units;
  Dim outputs;

 private:
  std::optional<Dim> of_input_gate(Dim index) const { return coupled_ ? std::nullopt : std::optional(index); }
  PerGate all(Dim first) const { return {of_input_gate(first), first + 1, first + 2, first + 3}; }
  bool has_any(const Dims& indices) const {
    return std::ranges::any_of(indices, [&](Dim index) { return static_cast<bool>(op_.optional_input(index)); });
  }

  const Op& op_;
  bool coupled_;
};

float clip_of(const Op& op, std::string_view name) {
  require(op.real(name) >= 0, "{} is {}, expected 0 or more", name, op.real(name));
  return op.real(name);
}

// Float and dynamic-range layers

Value stacked(const PerGate& indices, const std::function<Value(Dim)>& read) {
  std::array<Value, 4> values;
  std::ranges::transform(indices, values.begin(),
                         [&](std::optional<Dim> index) { return index ? read(*index) : Value(); });
  return stacked_gates(values);
}

Value diagonal_matrix(Value diagonal) {
  const Value positions = counting(diagonal.builder(), diagonal.size());
  const Value is_on_diagonal = compare(ops::Compare::equal, insert_axis(positions, 1), positions);
  return select(is_on_diagonal, diagonal, scalar_like(diagonal, 0));
}

LstmSteps float_lstm(const Op& op, const LstmInputs& at, const Operands& given, const Direction& direction) {
  const FloatWeights weights(op, *given.input[output_gate]);
  const Dim units = given.units;
  const auto matrices = [&](const PerGate& indices, Dim columns) {
    return stacked(indices, [&](Dim index) { return weights.matrix(index, {units, columns}); });
  };
  const auto vector = [&](Dim index) { return input_of(op, index, float32, {units}); };
  const auto elementwise = [&](Dim index) { return weights.elementwise(index, {units}); };
  const auto diagonal = [&](Dim index) { return diagonal_matrix(vector(index)); };
  // Diagonals are float32 even in a dynamic-range layer.
  const bool has_diagonals = op.input(*given.recurrent[output_gate]).rank() == 1;

  RecurrentOperands operands{.input = weights.operand(direction),
                             .input_weights = matrices(given.input, direction.x.dim(-1)),
                             .recurrent_weights = has_diagonals ? stacked(given.recurrent, diagonal)
                                                                : matrices(given.recurrent, given.outputs),
                             .input_bias = stacked(given.bias, vector),
                             .initial_hidden = state_of(op, at.state, float32, {direction.batch(), given.outputs}),
                             .initial_cell = state_of(op, at.state + 1, float32, {direction.batch(), units}),
                             .peephole_weights = stacked(given.peephole, elementwise),
                             .layer_norm_weights = stacked(given.layer_norm, vector)};
  if (direction.auxiliary)
    operands.input_weights =
        concat({operands.input_weights, matrices(given.auxiliary, direction.auxiliary.dim(-1))}, 1);
  if (given.projection) operands.projection_weights = weights.matrix(*given.projection, {given.outputs, units});
  if (given.projection_bias) operands.projection_bias = input_of(op, *given.projection_bias, float32, {given.outputs});

  const auto limit = [&](std::string_view name) { return clip_of(op, name) > 0 ? op.real(name) : ops::kNoClip; };
  const ops::Lstm lstm{.reverse = direction.reverse,
                       .candidate_activation = cell_activation(op),
                       .cell_activation = cell_activation(op),
                       .coupling = given.is_coupled() ? ops::Lstm::input_from_forget : ops::Lstm::uncoupled,
                       .cell_clip = limit("cell_clip"),
                       .projection_clip = limit("proj_clip"),
                       .hidden_rows = has_diagonals ? std::nullopt : weights.rows(),
                       .projected_rows = weights.rows()};
  const RecurrentResults results = recurrent_layer(ops::Operator(lstm), operands);
  expose_steps(op.lowering(), results, direction.source_layout(), direction.prefix);
  return {results.hidden_steps, results.cell_steps};
}

// Integer layers

QuantizedLstmParameters::Units units_of(const FileTensor& tensor) {
  return {tensor.scale(), static_cast<std::int32_t>(tensor.zero_point())};
}

// All but what the intermediates give.
QuantizedLstmParameters integer_parameters(const Op& op, const LstmInputs& at, const Operands& given, Value x) {
  const auto weights = [&](std::optional<Dim> index, ElementType type, const Shape& shape) {
    if (!index) return QuantizedLstmParameters::Weights{};
    return QuantizedLstmParameters::Weights{input_of(op, *index, type, shape), symmetric_scale(op, *index)};
  };
  const auto bias = [&](std::optional<Dim> index, Dim count) {
    return index ? input_of(op, *index, x.type() == int16 ? int64 : int32, {count}) : Value();
  };
  QuantizedLstmParameters parameters{.projection = weights(given.projection, int8, {given.outputs, given.units}),
                                     .projection_bias = bias(given.projection_bias, given.outputs),
                                     .input = units_of(op.input_tensor()),
                                     .output = units_of(op.input_tensor(at.state)),
                                     .cell_scale = symmetric_scale(op, at.state + 1),
                                     .cell_clip = clip_of(op, "cell_clip"),
                                     .projection_clip = clip_of(op, "proj_clip")};
  for (const int gate : ops::QuantizedLstm::kGates) {
    parameters.gates[gate] = {.input = weights(given.input[gate], int8, {given.units, x.dim(-1)}),
                              .recurrent = weights(given.recurrent[gate], int8, {given.units, given.outputs}),
                              .peephole = weights(given.peephole[gate], int16, {given.units}),
                              .layer_norm = weights(given.layer_norm[gate], int16, {given.units}),
                              .bias = bias(given.bias[gate], given.units)};
  }
  return parameters;
}

void check_cell_scale(float scale, int least, int most) {
  const std::optional<int> exponent = power_of_two_exponent(scale);
  require(exponent >= least && exponent <= most,
          "the cell state has scale {}, expected a power of two from 2^{} to 2^{}", scale, least, most);
}

void read_intermediates(const Op& op, QuantizedLstmParameters& parameters) {
  constexpr Dim kHidden = 4;
  if (op.intermediate_count() == 12)
    unsupported("it has 12 intermediates, which select the 8x8->8 kernel, whose bits depend on the C library");
  require(op.intermediate_count() == 5, "it has {} intermediates, expected 5", op.intermediate_count());
  parameters.hidden = units_of(op.intermediate(kHidden));
  for (const int gate : ops::QuantizedLstm::kGates) {
    if (parameters.gates[gate].layer_norm.stored) parameters.gates[gate].sum_scale = op.intermediate(gate).scale();
  }
}

// Only TFLite Micro has int16 values, and it has only the plain form of the cell.
bool uses_tables(const Op& op, const Operands& given, ElementType type) {
  require(type == int8 || given.is_plain(),
          "it has CIFG, peepholes, layer norm or a projection, expected none of those with int16 values");
  if (type == int16) return true;
  if (!given.is_plain()) return false;
  if (op.lowering().arithmetic().has_quirk(QuantizedLstmCell::site(), Quirk::table_lstm)) return true;
  // A file for TFLite Micro need have no intermediates, so the verdict waits for the arithmetic of a run.
  if (op.intermediate_count() == 0) op.lowering().defer_to_run();
  require(op.intermediate_count() > 0,
          "it has no intermediates, expected 5. Only --arithmetic tflite-micro needs none");
  return false;
}

LstmSteps integer_lstm(const Op& op, const LstmInputs& at, const Operands& given, const Direction& direction) {
  const Value x = to_steps(direction.layout, direction.x);
  QuantizedLstmParameters parameters = integer_parameters(op, at, given, x);
  const LstmState initial{state_of(op, at.state, x.type(), {direction.batch(), given.outputs}),
                          state_of(op, at.state + 1, int16, {direction.batch(), given.units})};
  LstmSteps steps;
  if (uses_tables(op, given, x.type())) {
    check_cell_scale(parameters.cell_scale, -30, 0);
    steps = table_lstm(op.lowering(), parameters, x, initial, direction.source_layout());
  } else {
    check_cell_scale(parameters.cell_scale, -15, -9);
    read_intermediates(op, parameters);
    parameters.rows_run_apart = direction.layout == Layout::batch_major;
    QuantizedLstmCell cell(op.lowering(), parameters);
    steps = cell.sequence(x, initial);
    cell.expose_working(direction.source_layout());
  }
  op.lowering().expose_state("cell", from_steps(direction.layout, steps.cells));
  return steps;
}

}  // namespace

Value lstm_direction(const Op& op, const LstmInputs& inputs, const Direction& direction) {
  const Operands given(op, inputs);
  const LstmSteps steps = (is_float(direction.x.type()) ? float_lstm : integer_lstm)(op, inputs, given, direction);
  keep_last_step(op, inputs.state, steps.outputs, direction.reverse);
  keep_last_step(op, inputs.state + 1, steps.cells, direction.reverse);
  return from_steps(direction.layout, steps.outputs);
}

}  // namespace qref::tflite
