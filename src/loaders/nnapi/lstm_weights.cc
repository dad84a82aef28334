#include "loaders/nnapi/lstm_weights.h"

namespace qref::nnapi {
namespace {

enum Gate { input_gate, forget_gate, cell_gate, output_gate };
constexpr std::array<std::string_view, 4> kGateWords{"input", "forget", "cell", "output"};

Value optional_of_shape(const Op& op, Key key, const Shape& shape) {
  return op.optional_input(key) ? op.input_of_shape(key, shape) : Value();
}

/// Invalid unless the operand is omitted just when `leader` is.
void require_together(const Op& op, Key key, Key leader) {
  const bool present = static_cast<bool>(op.optional_input(key));
  if (present == static_cast<bool>(op.optional_input(leader))) return;
  defer_if_a_run_may_omit(op, present ? key : leader);
  invalid("{} is omitted but {} is not, expected both or neither", op.describe(present ? leader : key),
          op.describe(present ? key : leader));
}

}  // namespace

void defer_if_a_run_may_omit(const Op& op, Key key) {
  if (op.operand(key).lifetime == Lifetime::SUBGRAPH_INPUT) op.lowering().defer_to_run();
}

GateNames::GateNames(int gate, std::string_view direction)
    : input_weights(text("{}input_to_{}_weights", direction, kGateWords.at(gate))),
      recurrent_weights(text("{}recurrent_to_{}_weights", direction, kGateWords.at(gate))),
      peephole_weights(text("{}cell_to_{}_weights", direction, kGateWords.at(gate))),
      bias(text("{}{}_gate_bias", direction, kGateWords.at(gate))),
      layer_norm_weights(text("{}{}_layer_norm_weights", direction, kGateWords.at(gate))),
      auxiliary_weights(text("{}auxiliary_to_{}_weights", direction, kGateWords.at(gate))) {}

std::string lstm_weight_words(std::string_view direction, std::string_view matrix_type, std::string_view peephole_type,
                              std::string_view bias_type) {
  std::string words;
  const auto add_required = [&](std::string GateNames::*operand, std::string_view type) {
    for (const Gate gate : {input_gate, forget_gate, cell_gate, output_gate}) {
      words += text(" {}{}:{}", GateNames(gate, direction).*operand, gate == input_gate ? "?" : "", type);
    }
  };
  add_required(&GateNames::input_weights, matrix_type);
  add_required(&GateNames::recurrent_weights, matrix_type);
  for (const Gate gate : {input_gate, forget_gate, output_gate}) {
    words += text(" {}?:{}", GateNames(gate, direction).peephole_weights, peephole_type);
  }
  add_required(&GateNames::bias, bias_type);
  return words + text(" {0}projection_weights?:{1} {0}projection_bias?:{2} ", direction, matrix_type, bias_type);
}

std::string gate_words(std::string GateNames::*operand, std::string_view direction, std::string_view type) {
  std::string words;
  for (int gate = 0; gate < 4; ++gate) words += text(" {}?:{} ", GateNames(gate, direction).*operand, type);
  return words;
}

PerGate read_all_or_none(const Op& op, std::string GateNames::*operand, std::string_view direction, bool coupled,
                         const Shape& shape) {
  const bool is_peephole = operand == &GateNames::peephole_weights;
  const std::string leader = GateNames(output_gate, direction).*operand;
  const std::string selects_cifg = GateNames(input_gate, direction).input_weights;
  PerGate values;
  for (const Gate gate : {input_gate, forget_gate, cell_gate, output_gate}) {
    if (is_peephole && gate == cell_gate) continue;
    const std::string name = GateNames(gate, direction).*operand;
    const Value value = optional_of_shape(op, name, shape);
    if (gate != input_gate || !coupled) {
      if (gate == input_gate && !value && op.optional_input(leader)) defer_if_a_run_may_omit(op, selects_cifg);
      require_together(op, name, leader);
      values[gate] = value;
    } else if (value && is_peephole) {
      require_together(op, name, leader);  // It may stand beside the others, unused.
    } else if (value) {
      defer_if_a_run_may_omit(op, name);
      invalid("{} is given, expected it to be omitted like {}, which selects CIFG", op.describe(name),
              op.describe(selects_cifg));
    }
  }
  return values;
}

LstmWeights read_lstm_weights(const Op& op, std::string_view direction, Dim inputs) {
  const GateNames output_names(output_gate, direction);
  const Dim units = op.input_of_rank(output_names.input_weights, 2).dim(0);
  const Dim outputs = op.input_of_rank(output_names.recurrent_weights, 2).dim(1);
  const bool coupled = !op.optional_input(GateNames(input_gate, direction).input_weights);
  const auto read = [&](std::string GateNames::*operand, const Shape& shape) {
    return read_all_or_none(op, operand, direction, coupled, shape);
  };
  const std::string projection = text("{}projection_weights", direction);
  if (!op.optional_input(projection) && outputs != units) {
    invalid("{} is omitted, so the output size, {}, must be the number of units, {}", op.describe(projection), outputs,
            units);
  }
  return {.units = units,
          .outputs = outputs,
          .coupled = coupled,
          .input = read(&GateNames::input_weights, {units, inputs}),
          .recurrent = read(&GateNames::recurrent_weights, {units, outputs}),
          .peephole = read(&GateNames::peephole_weights, {units}),
          .bias = read(&GateNames::bias, {units}),
          .layer_norm =
              op.lists(output_names.layer_norm_weights) ? read(&GateNames::layer_norm_weights, {units}) : PerGate{},
          .projection = optional_of_shape(op, projection, {outputs, units}),
          .projection_bias = optional_of_shape(op, text("{}projection_bias", direction), {outputs})};
}

}  // namespace qref::nnapi
