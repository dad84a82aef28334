#include "ops/table_lstm.h"

#include <algorithm>
#include <array>
#include <functional>

#include "quant/rounding.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

using enum ElementType;
using In = TableLstm::In;
using Out = TableLstm::Out;

enum Gate { input_gate, forget_gate, cell_gate, output_gate };

/// A gate sum counts in 2^-12, and the curves' tables in a third of that.
constexpr Multiplier kGateToTable{3, 0};

/// One step at a time. Each vector is a [B, U] matrix.
class Cell {
 public:
  Cell(const TableLstm& op, Inputs in)
      : op_(op),
        in_(in),
        shape_(in[In::kInitialCell].shape()),
        h_(widen<std::int64_t>(in[In::kInitialHidden])),
        c_(widen<std::int64_t>(in[In::kInitialCell])) {}

  void step(Dim time) {
    const Dims i = gate_values(time, input_gate);
    const Dims f = gate_values(time, forget_gate);
    const Dims g = gate_values(time, cell_gate);
    const Dims o = gate_values(time, output_gate);

    // Step 3.
    const Dims kept = scale(products(f, c_), int32, op_.kept);
    const Dims added = scale(products(i, g), int32, op_.added);
    for (std::size_t j = 0; j < c_.size(); ++j)
      c_[j] = std::clamp<Dim>(kept[j] + added[j], op_.cell_low, op_.cell_high);
    keep(Out::kCell, c_);

    // Step 4.
    h_ = scale(products(o, through(op_.cell_curve, c_)), int32, op_.hidden);
    keep(Out::kHidden, h_);
  }

  void write(Outputs out) const {
    for (std::size_t k = 0; k < results_.size(); ++k) narrow(results_[k], out[k]);
  }

 private:
  /// Steps 1 and 2.
  Dims gate_values(Dim time, Gate gate) {
    const Dims sums = recurrent_sums(gate);
    Dims a = scale(sums, op_.sum_type, op_.recurrent[gate]);
    const auto* const from_input = in_[In::kInputTerms].data<std::int16_t>() + (4 * time + gate) * std::ssize(a);
    for (std::size_t j = 0; j < a.size(); ++j) a[j] = saturate(from_input[j] + a[j], int16);
    Dims values = through({gate == cell_gate ? TableSigmoid::tanh : TableSigmoid::logistic, kGateToTable}, a);
    keep(Out::kRecurrentAccumulators, sums);
    keep(Out::kGateSums, a);
    keep(Out::kGateValues, values);
    return values;
  }

  /// sums[b, u] = sum over k of V[gate, u, k] * (h[b, k] - hidden_zero)
  Dims recurrent_sums(Gate gate) const {
    const Dim units = shape_[1];
    const auto* const v = in_[In::kRecurrentWeights].data<std::int8_t>() + gate * units * units;
    IntegerAccumulator accumulator(op_.sum_type, op_.accumulation);
    Dims sums(h_.size());
    for (Dim b = 0; b < shape_[0]; ++b) {
      for (Dim u = 0; u < units; ++u) {
        for (Dim k = 0; k < units; ++k)
          accumulator.add_product(h_[b * units + k], op_.hidden_zero, v[u * units + k], 0);
        sums[b * units + u] = accumulator.finish(0, b * units + u, shape_);
      }
    }
    return sums;
  }

  Dims scale(const Dims& values, ElementType type, const TableLstm::Requantization& how) const {
    const std::array operands{tensor_of_integers(type, shape_, values), how.factor, how.shift_or_zero};
    return widen<std::int64_t>(how.op.evaluate(operands)[0]);
  }

  static Dims products(Dims a, const Dims& b) {
    std::ranges::transform(a, b, a.begin(), std::multiplies<>());
    return a;
  }

  static Dims through(const TableSigmoid& curve, Dims values) {
    for (Dim& value : values) value = curve(static_cast<std::int16_t>(value));
    return values;
  }

  void keep(int result, const Dims& values) {
    results_[result].insert(results_[result].end(), values.begin(), values.end());
  }

  const TableLstm& op_;
  Inputs in_;
  Shape shape_;
  Dims h_;
  Dims c_;
  std::array<Dims, 5> results_;
};

}  // namespace

Specs TableLstm::infer(InputSpecs in) const {
  const Spec& terms = in[In::kInputTerms];
  require(terms.type == int16 && terms.rank() == 4 && terms.dim(1) == 4,
          "the input's terms are {}, expected int16 [steps, 4, batch, units]", terms);
  const Dim steps = terms.dim(0);
  const Dim batch = terms.dim(2);
  const Dim units = terms.dim(3);
  const auto expect = [&](int position, std::string_view role, const Spec& wanted) {
    require(in[position] == wanted, "the LSTM has {} of {}, expected {}", role, in[position], wanted);
  };
  const ElementType type = in[In::kInitialHidden].type == int16 ? int16 : int8;
  expect(In::kRecurrentWeights, "recurrent weights", {int8, {4, units, units}});
  expect(In::kInitialHidden, "previous output", {type, {batch, units}});
  expect(In::kInitialCell, "previous cell state", {int16, {batch, units}});
  return {{type, {steps, batch, units}}, {int16, {steps, batch, units}}, {sum_type, terms.shape}, terms, terms};
}

double TableLstm::work(InputSpecs in, InputSpecs out) const {
  return linear_work(in, out) + counted_elements(in[In::kInputTerms]) * counted_extent(in[In::kInputTerms], 3);
}

void TableLstm::run(Inputs in, Outputs out) const {
  Cell cell(*this, in);
  for (Dim time = 0; time < in[In::kInputTerms].dim(0); ++time) cell.step(time);
  cell.write(out);
}

}  // namespace qref::ops
