#include "ops/elementwise.h"

#include <bit>
#include <cmath>

#include "ops/scalar.h"
#include "quant/elementary.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

double on_float(Unary::Function function, double x) {
  switch (function) {
    case Unary::abs: return std::abs(x);
    case Unary::negate: return -x;
    case Unary::sign: return std::isnan(x) ? x : (x > 0) - (x < 0);
    case Unary::floor: return std::floor(x);
    case Unary::ceil: return std::ceil(x);
    case Unary::round_half_even: return std::nearbyint(x);
    case Unary::round_half_away: return std::round(x);
    case Unary::sqrt: return std::sqrt(x);
    case Unary::exp: return elementary::exp(x);
    case Unary::expm1: return elementary::expm1(x);
    case Unary::log: return elementary::log(x);
    case Unary::log1p: return elementary::log1p(x);
    case Unary::sin: return elementary::sin(x);
    case Unary::cos: return elementary::cos(x);
    case Unary::tan: return elementary::tan(x);
    case Unary::asin: return elementary::asin(x);
    case Unary::acos: return elementary::acos(x);
    case Unary::atan: return elementary::atan(x);
    case Unary::sinh: return elementary::sinh(x);
    case Unary::cosh: return elementary::cosh(x);
    case Unary::tanh: return elementary::tanh(x);
    case Unary::asinh: return elementary::asinh(x);
    case Unary::acosh: return elementary::acosh(x);
    case Unary::atanh: return elementary::atanh(x);
    case Unary::erf: return elementary::erf(x);
    case Unary::sigmoid: return elementary::sigmoid(x);
    case Unary::softplus: return elementary::softplus(x);
    case Unary::bitwise_not:
    case Unary::count_leading_zeros: break;
  }
  internal_error("unary function {} is not defined on floats", static_cast<int>(function));
}

template <class T>
T on_integer(Unary::Function function, T x, ElementType type, const Combiner& subtract, Dim position) {
  const bool negative = std::cmp_less(x, 0);
  switch (function) {
    case Unary::abs: return negative ? subtract(T{0}, x, position) : x;
    case Unary::negate: return subtract(T{0}, x, position);
    case Unary::sign: return negative ? static_cast<T>(-1) : T{x > 0};
    case Unary::bitwise_not: return type == ElementType::boolean ? x ^ 1 : ~x;
    case Unary::count_leading_zeros:
      return negative ? 0 : std::countl_zero(static_cast<std::uint64_t>(x)) - (64 - bit_width(type));
    default: internal_error("unary function {} is not defined on integers", static_cast<int>(function));
  }
}

template <class T>
bool holds(Compare::Relation relation, T a, T b) {
  switch (relation) {
    case Compare::equal: return a == b;
    case Compare::not_equal: return a != b;
    case Compare::less: return a < b;
    case Compare::less_equal: return a <= b;
    case Compare::greater: return a > b;
    case Compare::greater_equal: return a >= b;
  }
  internal_error("there is no relation {}", static_cast<int>(relation));
}

// The type that the present operands share, and the shape that they broadcast to.
Spec common_spec(InputSpecs in) {
  Spec result = in[0];
  for (const Spec& operand : in.subspan(1)) {
    if (!operand) continue;
    check_same_type(result, operand);
    result.shape = broadcast_shapes(result.shape, operand.shape);
  }
  return result;
}

}  // namespace

Specs Unary::infer(InputSpecs in) const {
  const ElementType type = in[0].type;
  if (function >= floor) {
    require(is_float(type), "the operand has type {}, expected a float", type);
  } else if (function >= bitwise_not) {
    require(!is_float(type), "the operand has type {}, expected an integer", type);
  }
  require(type != ElementType::boolean || function == bitwise_not, "the operand has type bool, expected a number");
  return {in[0]};
}

void Unary::run(Inputs in, Outputs out) const {
  const ElementType type = in[0].type();
  const Combiner subtract(Binary::subtract, type, overflow, out[0].shape());
  with_wide_type(type, [&]<class T>(T) {
    std::vector<T> x = widen<T>(in[0]);
    for (Dim i = 0; i < std::ssize(x); ++i) {
      if constexpr (std::is_floating_point_v<T>) {
        x[i] = on_float(function, x[i]);
      } else {
        x[i] = on_integer(function, x[i], type, subtract, i);
      }
    }
    narrow(x, out[0]);
  });
}

Specs Binary::infer(InputSpecs in) const {
  check_same_type(in[0], in[1]);
  check_defined(function, in[0].type);
  return {common_spec(in)};
}

void Binary::run(Inputs in, Outputs out) const {
  const Shape& shape = out[0].shape();
  const Combiner combine(function, out[0].type(), overflow, shape);
  with_wide_type(out[0].type(), [&]<class T>(T) {
    std::vector<T> a = widen<T>(in[0], shape);
    const std::vector<T> b = widen<T>(in[1], shape);
    for (Dim i = 0; i < std::ssize(a); ++i) a[i] = combine(a[i], b[i], i);
    narrow(a, out[0]);
  });
}

Specs Compare::infer(InputSpecs in) const {
  check_same_type(in[0], in[1]);
  return {{ElementType::boolean, common_spec(in).shape}};
}

void Compare::run(Inputs in, Outputs out) const {
  with_wide_type(in[0].type(), [&]<class T>(T) {
    const std::vector<T> a = widen<T>(in[0], out[0].shape());
    const std::vector<T> b = widen<T>(in[1], out[0].shape());
    for (Dim i = 0; i < std::ssize(a); ++i) writable<std::uint8_t>(out[0])[i] = holds(relation, a[i], b[i]);
  });
}

Specs Clamp::infer(InputSpecs in) const { return {common_spec(in)}; }

void Clamp::run(Inputs in, Outputs out) const {
  const Shape& shape = out[0].shape();
  with_wide_type(out[0].type(), [&]<class T>(T) {
    std::vector<T> x = widen<T>(in[0], shape);
    const std::vector<T> low = widen<T>(in[1], shape);
    const std::vector<T> high = widen<T>(in[2], shape);
    for (Dim i = 0; i < std::ssize(x); ++i) {
      if (in[1] && x[i] < low[i]) x[i] = low[i];
      if (in[2] && x[i] > high[i]) x[i] = high[i];
    }
    narrow(x, out[0]);
  });
}

Specs MultiplyAdd::infer(InputSpecs in) const {
  require(is_one_of(in[0].type, {ElementType::float32, ElementType::float64}),
          "the operands have type {}, expected float32 or float64", in[0].type);
  return {common_spec(in)};
}

void MultiplyAdd::run(Inputs in, Outputs out) const {
  const Shape& shape = out[0].shape();
  std::vector<double> a = widen<double>(in[0], shape);
  const std::vector<double> b = widen<double>(in[1], shape);
  const std::vector<double> c = widen<double>(in[2], shape);
  // A binary64 fma that is then rounded to float32 would round twice.
  const bool single = out[0].type() == ElementType::float32;
  for (Dim i = 0; i < std::ssize(a); ++i) {
    a[i] = single ? std::fma(static_cast<float>(a[i]), static_cast<float>(b[i]), static_cast<float>(c[i]))
                  : std::fma(a[i], b[i], c[i]);
  }
  narrow(a, out[0]);
}

Specs CheckRange::infer(InputSpecs /*in*/) const { return {}; }

void CheckRange::run(Inputs in, Outputs /*out*/) const {
  const std::vector<double> x = widen<double>(in[0]);
  for (Dim i = 0; i < std::ssize(x); ++i) {
    if (low <= x[i] && x[i] <= high) continue;
    fail(verdict,
         text("{} is {} at element {}, expected {} to {}", what, x[i], coordinates(i, in[0].shape()), low, high));
  }
}

}  // namespace qref::ops
