// The elementary functions against MPFR, above all where an argument or a result nears the ends of binary64's range.
#include "quant/elementary.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <vector>

#include "proof/real.h"
#include "quant/gelu.h"
#include "support/catch.h"

#include "tensor/random.h"

namespace qref::test {
namespace {

TEST_CASE("each elementary function keeps its bound over all of binary64") {
  struct Row {
    const char* name;
    double (*function)(double);
    Exact exact;
    double ulps = 1;
  };
  const Row row = GENERATE(values<Row>({
      {"exp", elementary::exp, mpfr_exp},
      {"expm1", elementary::expm1, mpfr_expm1},
      {"log", elementary::log, mpfr_log},
      {"log1p", elementary::log1p, mpfr_log1p},
      {"log2", elementary::log2, mpfr_log2},
      {"sin", elementary::sin, mpfr_sin},
      {"cos", elementary::cos, mpfr_cos},
      {"tan", elementary::tan, mpfr_tan},
      {"asin", elementary::asin, mpfr_asin},
      {"acos", elementary::acos, mpfr_acos},
      {"atan", elementary::atan, mpfr_atan},
      {"sinh", elementary::sinh, mpfr_sinh},
      {"cosh", elementary::cosh, mpfr_cosh},
      {"tanh", elementary::tanh, mpfr_tanh},
      {"asinh", elementary::asinh, mpfr_asinh},
      {"acosh", elementary::acosh, mpfr_acosh},
      {"atanh", elementary::atanh, mpfr_atanh},
      {"erf", elementary::erf, mpfr_erf},
      {"erfc", elementary::erfc, mpfr_erfc, 1.5},
      {"sigmoid", elementary::sigmoid, exact_sigmoid, 2.5},
      {"softplus", elementary::softplus, exact_softplus, 2},
  }));
  WorstError worst;
  for (const double x : edge_arguments()) worst.note(ulps_off(row.function(x), Real(row.exact, x)), x);
  CAPTURE(row.name, worst.where);
  CHECK(worst.ulps <= row.ulps);
}

TEST_CASE("pow is within 1 ulp where it overflows, underflows or has a special operand") {
  WorstError worst;
  const auto check = [&](double x, double y) {
    Real exact;
    mpfr_pow(exact, Real(x), Real(y), MPFR_RNDN);
    worst.note(ulps_off(elementary::pow(x, y), exact), x, y);
  };
  std::vector<double> special{NAN};
  for (const double x :
       {0.0,    DBL_TRUE_MIN, DBL_MIN,    0.5,        1 - 0x1p-53, 1.0,    1 + 0x1p-52, 2.0,   3.0,     1023.0,  1024.0,
        1074.0, 1075.0,       0x1p31 + 1, 0x1p53 - 1, 0x1p53,      0x1p63, 1e300,       1e305, DBL_MAX, HUGE_VAL}) {
    special.insert(special.end(), {x, -x});
  }
  for (const double x : special) {
    for (const double y : special) check(x, y);
  }
  // Pairs whose power is near e^edge: the largest number, the smallest normal one, the smallest of all, and half that.
  Random random(1);
  for (const double edge : {709.782712893384, -708.3964185322641, -744.4400719213812, -745.1332191019412}) {
    for (int trial = 0; trial < 1000; ++trial) {
      const double logarithm = edge + std::ldexp(random.fraction() - 0.5, -static_cast<int>(random.between(0, 44)));
      const double y = std::ldexp(random.fraction() - 0.5, static_cast<int>(random.between(2, 60)));
      const double x = elementary::exp(logarithm / y);
      check(x, logarithm / elementary::log(x));
      check(-elementary::exp(logarithm / std::round(y)), std::round(y));
    }
  }
  CAPTURE(worst.where);
  CHECK(worst.ulps <= 1);
}

// Both formulas round an argument, and the tail magnifies that error by about twice the size of its exponent.
TEST_CASE("GELU in binary64 keeps its relative error down to the smallest subnormal") {
  WorstError erf_form;
  WorstError tanh_form;
  for (const double x : edge_arguments()) {
    if (std::isinf(x)) continue;
    const double t = std::isnan(x) ? 0 : std::clamp(-x, 0.0, 40.0);
    erf_form.note(ulps_off(gelu(x, ElementType::float64), Real(exact_gelu, x)) / (3 + 2 * t * t), x);
    tanh_form.note(ulps_off(gelu_tanh_form(x), Real(exact_gelu_tanh_form, x)) / (3 + 4 * t + t * t * t / 3), x);
  }
  CAPTURE(erf_form.where, tanh_form.where);
  CHECK(erf_form.ulps <= 1);
  CHECK(tanh_form.ulps <= 1);

  // That bound says little of a result of a few subnormal steps. These have at most 31 bits.
  for (double x = -38.7; x < -38.1; x += 0x1p-7)
    CHECK(ulps_off(gelu(x, ElementType::float64), Real(exact_gelu, x)) <= 1);
  for (double x = -21.6; x < -21.4; x += 0x1p-7) CHECK(ulps_off(gelu_tanh_form(x), Real(exact_gelu_tanh_form, x)) <= 1);
}

}  // namespace
}  // namespace qref::test
