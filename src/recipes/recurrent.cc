#include "recipes/recurrent.h"

#include <string>

#include "graph/expressions.h"
#include "ops/lstm.h"
#include "ops/products.h"
#include "recipes/activations.h"
#include "recipes/requantize.h"
#include "tensor/error.h"

namespace qref {
namespace {

RecurrentOperands of_direction(RecurrentOperands x, Dim direction) {
  for (Value* operand : {&x.input_weights, &x.recurrent_weights, &x.input_bias, &x.recurrent_bias, &x.initial_hidden,
                         &x.initial_cell, &x.peephole_weights}) {
    if (*operand) *operand = remove_axes(slice(*operand, 0, direction, 1), {0});
  }
  return x;
}

/// One result of every layer, along a new axis.
Value stacked(const std::vector<RecurrentResults>& layers, Value RecurrentResults::*result, Dim axis) {
  if (!(layers.front().*result)) return {};
  Values parts;
  for (const RecurrentResults& layer : layers) parts.push_back(insert_axis(layer.*result, axis));
  return concat(parts, axis);
}

/// Axis 1 in equal blocks, of which the k-th is x's block order[k].
Value blocks_in_order(Value x, const Dims& order) {
  if (!x || order == iota(std::ssize(order))) return x;
  const Dim units = x.dim(1) / std::ssize(order);
  Values blocks;
  for (const Dim block : order) blocks.push_back(slice(x, 1, block * units, units));
  return concat(blocks, 1);
}

Value activated(const ops::Activation& activation, Value x) {
  using enum ops::Activation::Function;
  if (activation.function == identity) return x;
  if (activation.function == ops::Activation::relu) return qref::relu(x);
  if (activation.function == bounded) return clamp(x, activation.alpha, activation.beta);
  if (activation.function == tanh) return unary(ops::Unary::tanh, x);
  if (activation.function == sigmoid) return unary(ops::Unary::sigmoid, x);
  internal_error("an SVDF is given an activation that it does not have");
}

}  // namespace

RecurrentResults recurrent_layer(const ops::Operator& cell, const RecurrentOperands& operands) {
  const RecurrentOperands& x = operands;
  Values in{x.input, x.input_weights, x.recurrent_weights, x.input_bias, x.recurrent_bias, x.initial_hidden, x.lengths};
  if (cell.as<ops::Lstm>() != nullptr) {
    in.insert(in.end(),
              {x.initial_cell, x.peephole_weights, x.layer_norm_weights, x.projection_weights, x.projection_bias});
  }
  using Out = ops::recurrence::Out;
  Values out = x.input.builder().add(cell, in);
  out.resize(Out::kLastCell + 1);
  return {out[Out::kHiddenSteps], out[Out::kLastHidden], out[Out::kGateSteps], out[Out::kCellSteps],
          out[Out::kLastCell]};
}

RecurrentResults recurrent_directions(const std::vector<ops::Operator>& cells, const RecurrentOperands& operands) {
  std::vector<RecurrentResults> layers;
  for (Dim d = 0; d < std::ssize(cells); ++d) layers.push_back(recurrent_layer(cells[d], of_direction(operands, d)));
  return {.hidden_steps = stacked(layers, &RecurrentResults::hidden_steps, 1),
          .last_hidden = stacked(layers, &RecurrentResults::last_hidden, 0),
          .gate_steps = stacked(layers, &RecurrentResults::gate_steps, 1),
          .cell_steps = stacked(layers, &RecurrentResults::cell_steps, 1),
          .last_cell = stacked(layers, &RecurrentResults::last_cell, 0)};
}

RecurrentOperands with_gates_reordered(RecurrentOperands operands, const Dims& order) {
  for (Value* operand :
       {&operands.input_weights, &operands.recurrent_weights, &operands.input_bias, &operands.recurrent_bias}) {
    *operand = blocks_in_order(*operand, order);
  }
  operands.peephole_weights = blocks_in_order(operands.peephole_weights, {0, 2, 1});
  return operands;
}

void expose_steps(Lowering& op, const RecurrentResults& results, const std::function<Value(Value)>& to_source_layout,
                  std::string_view prefix) {
  const auto expose = [&](const char* role, Value steps) {
    op.expose_state(std::string(prefix) + role, to_source_layout(steps));
  };
  const auto expose_gates = [&](const std::vector<const char*>& roles) {
    const Value gates = results.gate_steps;
    const Dim units = gates.dim(-1) / std::ssize(roles);
    for (Dim k = 0; k < std::ssize(roles); ++k) expose(roles[k], slice(gates, gates.rank() - 1, k * units, units));
  };
  if (results.cell_steps) {
    expose_gates({"input_gate", "forget_gate", "cell_gate", "output_gate"});
    expose("cell", results.cell_steps);
  } else if (results.gate_steps) {
    expose_gates({"update_gate", "reset_gate", "new_gate"});
  }
  expose("hidden", results.hidden_steps);
}

Value stacked_gates(const std::array<Value, 4>& gates) {
  if (!gates[1]) return {};
  Values parts{gates[0] ? gates[0] : gates[1]};
  for (const Value part : {gates[1], gates[2], gates[3]}) {
    if (part) parts.push_back(part);
  }
  return concat(parts, 0);
}

SvdfResults float_svdf(const Svdf& layer) {
  const Dim units = layer.time_weights.dim(0) / layer.rank;
  const Value response =
      emit(ops::MatMul{ElementType::float64}, {layer.x, transpose(layer.feature_weights, {1, 0}), {}, {}, {}});
  const Value memory = concat({to_float64(layer.older_responses), insert_axis(response, 2)}, 2);
  const Value terms =
      reshape(memory * to_float64(layer.time_weights), {layer.x.dim(0), units, layer.rank * memory.dim(2)});
  Value sum = remove_axes(reduce(ops::Binary::add, terms, {2}), {2});
  if (layer.bias) sum = sum + to_float64(layer.bias);
  return {cast(activated(layer.activation, sum), layer.x.type()), cast(memory, layer.x.type())};
}

SvdfResults quantized_svdf(Lowering& op, const Svdf& layer, const SvdfQuantization& units) {
  using enum ElementType;
  const Site site{.kind = SiteKind::recurrent,
                  .type = layer.x.type(),
                  .own = {.derivation = Derivation::binary64, .accumulation = ops::Accumulation::wraps}};
  const ops::MatMul product{int32, accumulation(op, site, int32)};
  const Value features = emit(product, {layer.x, transpose(layer.feature_weights, {1, 0}), {}, units.x.zero, {}});
  op.expose(InnerRole::accumulator, features, "response");
  const double memory_scale = known_float(units.memory.scale);
  const Value response = requantize(op, site.labelled("response"), features,
                                    ScaleRatio{known_float(units.x.scale), units.feature_scale, memory_scale},
                                    scalar_like(units.memory.zero, 0));
  const Value stored = binary(ops::Binary::add, response, units.memory.zero, Overflow::wrap);
  const Value memory = concat({layer.older_responses, insert_axis(stored, 2)}, 2);

  // One product for each unit: [batch, terms] by [terms, 1].
  const Dim batch = layer.x.dim(0);
  const Dim unit_count = layer.time_weights.dim(0) / layer.rank;
  const Dim terms = layer.rank * memory.dim(2);
  const Value by_unit = transpose(reshape(memory, {batch, unit_count, terms}), {1, 0, 2});
  const Value weights = reshape(layer.time_weights, {unit_count, terms, 1});
  const Value sums = emit(product, {by_unit, weights, along_axis(layer.bias, 0, 3), units.memory.zero, {}});
  const Value total = transpose(remove_axes(sums, {2}), {1, 0});
  op.expose(InnerRole::accumulator, total);
  const ScaleRatio to_output{memory_scale, units.time_scale, known_float(units.output.scale)};
  return {requantize(op, site, total, to_output, units.output.zero), memory};
}

}  // namespace qref
