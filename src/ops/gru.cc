#include "ops/gru.h"

namespace qref::ops {

using namespace recurrence;

Specs Gru::infer(InputSpecs in) const {
  const Sizes n = check_operands(in, 3);
  return {{type, {n.steps, n.batch, n.units}}, {type, {n.batch, n.units}}, {type, {n.steps, n.batch, 3 * n.units}}};
}

double Gru::work(InputSpecs in, InputSpecs out) const {
  return recurrence::layer_work(in, out, {recurrence::In::kInputWeights, recurrence::In::kRecurrentWeights});
}

void Gru::run(Inputs in, Outputs out) const {
  const Weights weights(in);
  const Dim units = out[Out::kLastHidden].dim(1);
  run_sequence(in, out, {.reverse = reverse}, [&](Row x, const State& previous) {
    const Vector& h = previous.hidden;
    State next{.hidden = Vector(units), .gates = Vector(3 * units)};
    const std::span z(&next.gates[0], units);
    const std::span r(&next.gates[units], units);
    const std::span n(&next.gates[2 * units], units);

    for (Dim row = 0; row < 2 * units; ++row) {
      next.gates[row] = gate_activation(weights.add_biases(weights.products(row, x, h), row));
    }
    Vector reset_h(units);
    for (Dim u = 0; u < units; ++u) reset_h[u] = r[u] * h[u];

    for (Dim u = 0; u < units; ++u) {
      const Dim row = 2 * units + u;
      if (reset_after_product) {
        const double from_input = add_products(0, weights.input.row(row), x);
        const double from_state = add_products(0, weights.recurrent.row(row), h) + weights.recurrent_bias[row];
        n[u] = candidate_activation(from_input + r[u] * from_state + weights.input_bias[row]);
      } else {
        n[u] = candidate_activation(weights.add_biases(weights.products(row, x, reset_h), row));
      }
      next.hidden[u] = (1 - z[u]) * n[u] + z[u] * h[u];
    }
    return next;
  });
}

}  // namespace qref::ops
