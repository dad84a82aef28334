#include "ops/recurrence.h"

#include <algorithm>
#include <utility>

#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/float_format.h"

namespace qref::ops::recurrence {
namespace {

/// The results in binary64, all 0 at first.
class Results {
 public:
  explicit Results(Outputs out) : out_(out) {
    for (const Tensor& result : out) elements_.emplace_back(result.size());
  }

  /// Does nothing for a result that the operator lacks.
  void set_row(int result, Dim row, const Vector& values) {
    if (result < std::ssize(out_)) std::ranges::copy(values, elements_[result].begin() + row * std::ssize(values));
  }

  void round_and_write() const {
    for (std::size_t result = 0; result < out_.size(); ++result) narrow(elements_[result], out_[result]);
  }

 private:
  Outputs out_;
  std::vector<Vector> elements_;
};

/// Sets one part of each row's state from a tensor of this shape, [B, n].
void initialize(std::vector<State>& states, Vector State::*part, const Tensor& initial, const Shape& shape) {
  const Vector values = widen<double>(initial, shape);
  for (Dim b = 0; b < shape[0]; ++b) {
    (states[b].*part).assign(values.begin() + b * shape[1], values.begin() + (b + 1) * shape[1]);
  }
}

State rounded_to_float32(State state) {
  for (double& value : state.hidden) value = round_to(ElementType::float32, value);
  for (double& value : state.cell) value = round_to(ElementType::float32, value);
  return state;
}

}  // namespace

void check_floats(std::string_view role, const Spec& operand, const Shape& shape) {
  require(!operand || (is_float(operand.type) && operand.shape == shape), "{} is {}, expected floats of shape {}", role,
          operand, shape);
}

Sizes check_operands(InputSpecs in, Dim gates, bool has_projection) {
  const Spec& x = in[In::kInput];
  const Spec& w = in[In::kInputWeights];
  const Spec& r = in[In::kRecurrentWeights];
  require(x.rank() == 3 && is_float(x.type), "the input is {}, expected floats of shape [steps, batch, inputs]", x);
  require(w.rank() == 2 && r.rank() == 2, "the weights have shapes {} and {}, expected rank 2", w.shape, r.shape);
  const Dim units = w.dim(0) / gates;
  const Sizes sizes{x.dim(0), x.dim(1), units, has_projection ? r.dim(1) : units};
  require(units > 0 && sizes.outputs > 0, "there are {} units and {} outputs, expected at least 1 of each", units,
          sizes.outputs);

  check_floats("the input weight matrix", w, {gates * units, x.dim(2)});
  check_floats("the recurrent weight matrix", r, {gates * units, sizes.outputs});
  check_floats("the bias", in[In::kInputBias], {gates * units});
  check_floats("the recurrent bias", in[In::kRecurrentBias], {gates * units});
  check_floats("the initial hidden state", in[In::kInitialHidden], {sizes.batch, sizes.outputs});
  const Spec& lengths = in[In::kLengths];
  require(!lengths || (is_integer(lengths.type) && lengths.shape == Shape{sizes.batch}),
          "the sequence lengths are {}, expected integers of shape [{}]", lengths, sizes.batch);
  return sizes;
}

double layer_work(InputSpecs in, InputSpecs out, std::initializer_list<int> weights) {
  const Spec& x = in[In::kInput];
  const double rows = counted_elements(x) / counted_extent(x, x.rank() - 1);
  double work = linear_work(in, out);
  for (const int operand : weights) work += rows * counted_elements(in[operand]);
  return work;
}

Matrix::Matrix(const Tensor& tensor) : elements_(widen<double>(tensor)), columns_(tensor.shape().back()) {}

double add_products(double sum, Row a, Row b) {
  for (std::size_t k = 0; k < a.size(); ++k) sum += a[k] * b[k];
  return sum;
}

Weights::Weights(Inputs in)
    : input(in[In::kInputWeights]),
      recurrent(in[In::kRecurrentWeights]),
      input_bias(widen<double>(in[In::kInputBias], {in[In::kInputWeights].dim(0)})),
      recurrent_bias(widen<double>(in[In::kRecurrentBias], {in[In::kInputWeights].dim(0)})) {}

Dims row_lengths(Inputs in) {
  const Dim steps = in[In::kInput].dim(0);
  Dims lengths = in[In::kLengths] ? widen<Dim>(in[In::kLengths]) : Dims(in[In::kInput].dim(1), steps);
  for (Dim b = 0; b < std::ssize(lengths); ++b) {
    require(0 <= lengths[b] && lengths[b] <= steps, "sequence {} has length {}, expected 0 to {}", b, lengths[b],
            steps);
  }
  return lengths;
}

void run_sequence(Inputs in, Outputs out, const Walk& walk, const Step& step) {
  const Matrix x(in[In::kInput]);
  const Dims lengths = row_lengths(in);
  const Dim batch = std::ssize(lengths);
  const Dim longest = batch > 0 ? std::ranges::max(lengths) : 0;
  const bool keeps_binary64 = out[Out::kHiddenSteps].type() == ElementType::float64;

  std::vector<State> states(batch);
  initialize(states, &State::hidden, in[In::kInitialHidden], out[Out::kLastHidden].shape());
  if (Out::kLastCell < std::ssize(out))
    initialize(states, &State::cell, walk.initial_cell, out[Out::kLastCell].shape());

  Results results(out);
  for (Dim done = 0; done < longest; ++done) {
    if (walk.before_step) walk.before_step(states);
    for (Dim b = 0; b < batch; ++b) {
      if (done >= lengths[b]) {
        std::ranges::fill(states[b].hidden, 0.0);
        continue;
      }
      const Dim time = walk.reverse ? lengths[b] - 1 - done : done;
      State next = step(x.row(time * batch + b), states[b]);
      results.set_row(Out::kHiddenSteps, time * batch + b, next.hidden);
      results.set_row(Out::kGateSteps, time * batch + b, next.gates);
      results.set_row(Out::kCellSteps, time * batch + b, next.cell);
      results.set_row(Out::kLastHidden, b, next.hidden);
      results.set_row(Out::kLastCell, b, next.cell);
      states[b] = keeps_binary64 ? std::move(next) : rounded_to_float32(std::move(next));
    }
  }
  results.round_and_write();
}

}  // namespace qref::ops::recurrence
