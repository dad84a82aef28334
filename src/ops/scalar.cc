#include "ops/scalar.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "quant/elementary.h"
#include "tensor/element_type.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

using enum Binary::Function;

const char* symbol(Binary::Function function) {
  switch (function) {
    case add: return "+";
    case subtract: return "-";
    case multiply: return "*";
    case power: return "to the power";
    case remainder:
    case modulo: return "mod";
    case divide:
    case floor_divide: return "/";
    default: internal_error("binary function {} has no undefined result to report", static_cast<int>(function));
  }
}

// An integer result modulo 2^64, and on which side it left T's range: -1, 0 for neither, or 1.
template <class T>
struct Exact {
  T low_bits;
  int beyond = 0;
};

template <class T>
bool negative(T x) {
  return std::cmp_less(x, 0);
}

template <class T>
Exact<T> exact_power(T base, T exponent) {
  const bool odd = exponent % 2 != 0;
  if (negative(exponent)) return {std::cmp_equal(base, -1) && odd ? base : T{base == 1 || std::cmp_equal(base, -1)}};
  const int side = negative(base) && odd ? -1 : 1;
  T result = 1;
  bool overflowed = false;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 != 0) overflowed |= __builtin_mul_overflow(result, base, &result);
    if (exponent > 1) overflowed |= __builtin_mul_overflow(base, base, &base);
  }
  return {result, overflowed ? side : 0};
}

// For a division or a remainder, b is not 0.
template <class T>
Exact<T> exact(Binary::Function function, T a, T b) {
  T y = 0;
  const bool signs_differ = negative(a) != negative(b);
  const bool by_minus_one = std::cmp_equal(b, -1);  // The one division that can overflow, and trap.
  switch (function) {
    case add: return __builtin_add_overflow(a, b, &y) ? Exact<T>{y, negative(b) ? -1 : 1} : Exact<T>{y};
    case subtract: return __builtin_sub_overflow(a, b, &y) ? Exact<T>{y, negative(b) ? 1 : -1} : Exact<T>{y};
    case multiply: return __builtin_mul_overflow(a, b, &y) ? Exact<T>{y, signs_differ ? -1 : 1} : Exact<T>{y};
    case divide: return by_minus_one ? exact(multiply, a, b) : Exact<T>{a / b};
    case floor_divide: return by_minus_one ? exact(multiply, a, b) : Exact<T>{a / b - (signs_differ && a % b != 0)};
    case remainder: return {by_minus_one ? 0 : a % b};
    case modulo: return {by_minus_one ? 0 : a % b + (signs_differ && a % b != 0 ? b : 0)};
    case power: return exact_power(a, b);
    case maximum:
    case maximum_number: return {std::max(a, b)};
    case minimum:
    case minimum_number: return {std::min(a, b)};
    case bitwise_and: return {a & b};
    case bitwise_or: return {a | b};
    case bitwise_xor: return {a ^ b};
    case shift_left:
    case shift_right:
    case shift_right_logical: break;  // See shifted().
  }
  internal_error("binary function {} has no exact integer form", static_cast<int>(function));
}

template <class T>
T shifted(Binary::Function function, T a, std::uint64_t count, ElementType type) {
  const int width = bit_width(type);
  if (function == shift_right && negative(a)) return a >> std::min<std::uint64_t>(count, 63);
  if (std::cmp_greater_equal(count, width)) return 0;
  const std::uint64_t bits = static_cast<std::uint64_t>(a) & (~std::uint64_t{0} >> (64 - width));
  return static_cast<T>(wrap(static_cast<std::int64_t>(function == shift_left ? bits << count : bits >> count), type));
}

// IEEE 754's maximum: a NaN wins, and +0 is above -0.
double larger(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  return a > b || (a == b && !std::signbit(a)) ? a : b;
}

double smaller(double a, double b) { return -larger(-a, -b); }

double floored_modulo(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

}  // namespace

Combiner::Combiner(Binary::Function function, ElementType type, Overflow overflow, const Shape& shape)
    : function_(function), type_(type), overflow_(overflow), shape_(shape), low_(lowest(type)), high_(highest(type)) {}

double Combiner::operator()(double a, double b, Dim /*position*/) const {
  switch (function_) {
    case add: return a + b;
    case subtract: return a - b;
    case multiply: return a * b;
    case divide: return a / b;
    case floor_divide: return std::floor(a / b);
    case remainder: return std::fmod(a, b);
    case modulo: return floored_modulo(a, b);
    case power: return elementary::pow(a, b);
    case maximum: return larger(a, b);
    case minimum: return smaller(a, b);
    case maximum_number: return std::isnan(a) ? b : std::isnan(b) ? a : larger(a, b);
    case minimum_number: return std::isnan(a) ? b : std::isnan(b) ? a : smaller(a, b);
    case bitwise_and:
    case bitwise_or:
    case bitwise_xor:
    case shift_left:
    case shift_right:
    case shift_right_logical: break;
  }
  internal_error("binary function {} is not defined on floats", static_cast<int>(function_));
}

template <class T>
T Combiner::on_integers(T a, T b, Dim position) const {
  if (function_ == shift_left || function_ == shift_right || function_ == shift_right_logical) {
    if (negative(b))
      unpredictable("element {} is shifted by {}, expected at least 0", coordinates(position, shape_), b);
    return shifted(function_, a, static_cast<std::uint64_t>(b), type_);
  }
  const bool divides =
      function_ == divide || function_ == floor_divide || function_ == remainder || function_ == modulo;
  if ((divides && b == 0) || (function_ == power && a == 0 && negative(b))) {
    unpredictable("element {} is {} {} {}, a division by zero", coordinates(position, shape_), a, symbol(function_), b);
  }
  const auto low = static_cast<T>(low_);
  const T high = std::is_signed_v<T> ? static_cast<T>(high_) : std::numeric_limits<T>::max();
  const auto [y, beyond] = exact(function_, a, b);
  if (beyond == 0 && low <= y && y <= high) return y;
  if (overflow_ == Overflow::wrap) return static_cast<T>(wrap(static_cast<std::int64_t>(y), type_));
  if (overflow_ == Overflow::saturate) return beyond < 0 || (beyond == 0 && y < low) ? low : high;
  unpredictable("element {} is {} {} {}{}, outside {}", coordinates(position, shape_), a, symbol(function_), b,
                beyond == 0 ? text(" = {}", y) : "", type_);
}

std::int64_t Combiner::operator()(std::int64_t a, std::int64_t b, Dim position) const {
  return on_integers(a, b, position);
}

std::uint64_t Combiner::operator()(std::uint64_t a, std::uint64_t b, Dim position) const {
  return on_integers(a, b, position);
}

template <class T>
T Combiner::identity() const {
  using Range = std::numeric_limits<T>;
  T least = static_cast<T>(low_);
  T most = std::is_signed_v<T> ? static_cast<T>(high_) : Range::max();
  if constexpr (std::is_floating_point_v<T>) {
    least = -Range::infinity();
    most = Range::infinity();
  }
  switch (function_) {
    case add: return 0;
    case multiply: return 1;
    case maximum: return least;
    case minimum: return most;
    case maximum_number: return Range::has_quiet_NaN ? Range::quiet_NaN() : least;
    case minimum_number: return Range::has_quiet_NaN ? Range::quiet_NaN() : most;
    default: internal_error("binary function {} cannot start a reduction", static_cast<int>(function_));
  }
}

template double Combiner::identity() const;
template std::int64_t Combiner::identity() const;
template std::uint64_t Combiner::identity() const;

void check_defined(Binary::Function function, ElementType type) {
  require(function < Binary::bitwise_and || !is_float(type), "the operands have type {}, expected an integer", type);
  require(type != ElementType::boolean || (Binary::maximum <= function && function <= Binary::bitwise_xor),
          "the operands have type bool, expected a number");
}

}  // namespace qref::ops
