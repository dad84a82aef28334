// Activation functions.
#include <cmath>

#include "graph/expressions.h"
#include "loaders/webnn/call.h"
#include "ops/gelu.h"
#include "recipes/activations.h"
#include "tensor/element_type.h"
#include "tensor/error.h"

namespace qref::webnn {
namespace {

double coefficient(const Call& op, std::string_view name) {
  require(!std::isnan(op[name].real()), "{} is NaN, expected a number", name);
  return op[name].real();
}

Value bound(const Call& op, std::string_view name) {
  const Field& given = op[name].alternative();
  require(given.name != "floating_point" || !std::isnan(given.real()), "{} is NaN, expected a number", name);
  return op.number(op[name], op.input().type());
}

Values lower_clamp(const Call& op) {
  const Value low = bound(op, "min_value");
  const Value high = bound(op, "max_value");
  if (known_integer(cast(compare(ops::Compare::greater, low, high), ElementType::int32)) != 0) {
    invalid("min_value is {}, expected at most max_value, {}", known_float(to_float64(low)),
            known_float(to_float64(high)));
  }
  return {emit(ops::Clamp{}, {op.input(), low, high})};
}

Values lower_elu(const Call& op) {
  const double alpha = op["alpha"].real();
  require(std::isfinite(alpha), "alpha is {}, expected a finite number", alpha);
  return {elu(op.input(), alpha)};
}

Values lower_hard_sigmoid(const Call& op) {
  const double alpha = coefficient(op, "alpha");
  return {hard_sigmoid(op.input(), alpha, coefficient(op, "beta"))};
}

Values lower_linear(const Call& op) {
  const Value x = op.input();
  const Value scaled = coefficient(op, "alpha") * to_float64(x);
  return {cast(scaled + coefficient(op, "beta"), x.type())};
}

Values lower_prelu(const Call& op) {
  const Value x = op.input();
  const Value slope = op.input("slope", {x.type()});
  if (is_float(x.type())) return {prelu(x, slope)};
  const Value negative_part = slope * clamp(x, -HUGE_VAL, 0);  // WebNN does not say that this wraps.
  return {relu(x) + negative_part};
}

}  // namespace

Rows activation_rows() {
  using Op = const Call&;
  return {
      {"clamp", {}, lower_clamp},
      {"elu", floats(), lower_elu},
      {"gelu", floats(), [](Op op) { return Values{emit(ops::Gelu{}, {op.input()})}; }},
      {"hard_sigmoid", floats(), lower_hard_sigmoid},
      {"hard_swish", floats(), [](Op op) { return Values{hard_swish(op.input())}; }},
      {"leaky_relu", floats(), [](Op op) { return Values{leaky_relu(op.input(), coefficient(op, "alpha"))}; }},
      {"linear", floats(), lower_linear},
      {"prelu", signed_numbers(), lower_prelu},
      {"relu", signed_numbers(), [](Op op) { return Values{relu(op.input())}; }},
      {"sigmoid", floats(), [](Op op) { return Values{unary(ops::Unary::sigmoid, op.input())}; }},
      {"softmax", floats(), [](Op op) { return Values{softmax(op.input(), op.axis(op.input().rank()))}; }},
      {"softplus", floats(), [](Op op) { return Values{unary(ops::Unary::softplus, op.input())}; }},
      {"softsign", floats(), [](Op op) { return Values{softsign(op.input())}; }},
      {"tanh", floats(), [](Op op) { return Values{unary(ops::Unary::tanh, op.input())}; }},
  };
}

}  // namespace qref::webnn
