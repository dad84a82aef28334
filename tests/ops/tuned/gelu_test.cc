// The forms of GELU that are not correctly rounded. tests/proof covers the others.
#include "ops/gelu.h"

#include <cmath>

#include "support/catch.h"
#include "support/helpers.h"

namespace qref::test {
namespace {

TEST_CASE("GELU in binary64 and in its tanh form keeps its accuracy in the negative tail", "[gelu]") {
  // From mpmath at 200 bits: x * ncdf(x), and x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))).
  const auto [x, exact, by_tanh] = GENERATE(table<double, double, double>({
      {-9, -1.0157295653584566e-18, -1.3364595947348725e-28},
      {-3, -0.0040496940948902835, -0.003637392081773019},
      {-0.75, -0.16997051428265114, -0.1700394448343797},
      {0.125, 0.06871727810376412, 0.06871719862422339},
      {1, 0.8413447460685429, 0.8411919906082767},
      {4, 3.9998733150326675, 3.9999297540518075},
  }));
  CAPTURE(x);
  CHECK(std::abs(floats_of(plain(ops::Gelu{}, {floats(float64, {}, {x})}))[0] / exact - 1) < 1e-13);
  CHECK(std::abs(floats_of(plain(ops::Gelu{true}, {floats(float64, {}, {x})}))[0] / by_tanh - 1) < 1e-13);
  CHECK(identical(plain(ops::Gelu{true}, {floats(float32, {}, {x})}), floats(float32, {}, {by_tanh})));
}

TEST_CASE("each form of GELU keeps zeros and +inf, and gives NaN at -inf", "[gelu]") {
  const ops::Gelu op{GENERATE(false, true)};
  const ElementType type = GENERATE(float16, float64);
  CHECK(identical(plain(op, {floats(type, {5}, {0.0, -0.0, INFINITY, -INFINITY, -1000})}),
                  floats(type, {5}, {0.0, -0.0, INFINITY, NAN, -0.0})));
}

TEST_CASE("GELU takes only floats", "[gelu]") {
  check_failure(status_of([] { plain(ops::Gelu{}, {integers(int8, {}, {1})}); }), Verdict::invalid, {"int8", "float"});
}

}  // namespace
}  // namespace qref::test
