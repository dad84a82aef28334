#include "ops/rnn.h"

namespace qref::ops {

using namespace recurrence;

Specs Rnn::infer(InputSpecs in) const {
  const Sizes n = check_operands(in, 1);
  return {{type, {n.steps, n.batch, n.units}}, {type, {n.batch, n.units}}};
}

double Rnn::work(InputSpecs in, InputSpecs out) const {
  return recurrence::layer_work(in, out, {recurrence::In::kInputWeights, recurrence::In::kRecurrentWeights});
}

void Rnn::run(Inputs in, Outputs out) const {
  const Weights weights(in);
  const Dim units = out[Out::kLastHidden].dim(1);
  run_sequence(in, out, {.reverse = reverse}, [&](Row x, const State& previous) {
    Vector h = previous.hidden;
    if (hidden_rows) round_to_row_steps(h, *hidden_rows);
    State next{.hidden = Vector(units)};
    for (Dim u = 0; u < units; ++u) {
      next.hidden[u] = activation(weights.add_biases(weights.products(u, x, h), u));
    }
    return next;
  });
}

}  // namespace qref::ops
