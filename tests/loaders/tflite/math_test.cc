// Arithmetic that reads no scale, and ordering.
#include <cmath>
#include <numbers>

#include "loaders/tflite/models.h"
#include "support/catch.h"

namespace qref::test {
namespace {

using Reals = std::vector<double>;

Tensor list(const Dims& values, ElementType type = int32) { return integers(type, {std::ssize(values)}, values); }
Tensor reals(const Reals& values) { return floats(float32, {std::ssize(values)}, values); }
Tensor real(double value) { return floats(float32, {}, {value}); }

TEST_CASE("floor division and its remainder round down, and refuse a divisor of 0") {
  const std::vector<Operand> operands{list({7, -7, 7}), list({2, 2, -2})};
  CHECK(integers_of(run_operator("FLOOR_DIV", operands, int32)) == Dims{3, -4, -4});
  CHECK(integers_of(run_operator("FLOOR_MOD", operands, int32)) == Dims{1, 1, -1});
  CHECK(identical(run_operator("FLOOR_MOD", {reals({-4, -3}), real(2)}, float32), reals({-0.0, 1})));
  check_failure(try_operator("FLOOR_MOD", {list({1}), list({0})}, {int32}).status(), Verdict::invalid, {"divisor"});
}

TEST_CASE("MAXIMUM gives its second operand unless the first is greater") {
  CHECK(identical(run_operator("MAXIMUM", {reals({NAN, 0.0, 3}), reals({1, -0.0, 2})}, float32), reals({1, -0.0, 3})));
}

// As LiteRT 2.4.1's reference kernels give them.
TEST_CASE("NaNs, infinities and the sign of zero") {
  const auto largest = [](const Reals& x) {
    return floats_of(run_operator("REDUCE_MAX", {reals(x), list({0})}, float32))[0];
  };
  CHECK(std::isnan(largest({NAN, 1, 2})));
  CHECK(largest({1, NAN, 2}) == 2);
  CHECK(largest({-HUGE_VAL}) == -HUGE_VAL);
  CHECK(largest({}) == -0x1.fffffep127);
  CHECK(integers_of(run_operator("ARG_MAX", {reals({NAN, 1, 2}), list({0})}, int32)) == Dims{2});
  CHECK(identical(run_operator("ROUND", {reals({-0.5, -0.2, -0.0, 2.5})}, float32), reals({0.0, 0.0, -0.0, 2})));
  CHECK(floats_of(run_operator("UNSORTED_SEGMENT_MAX", {reals({NAN, 1}), list({0, 0}), list({1})}, float32)) ==
        Reals{1});
}

TEST_CASE("CAST wraps integers, and cuts and saturates floats") {
  CHECK(integers_of(run_operator("CAST", {list({200, -129})}, int8)) == Dims{-56, 127});
  CHECK(integers_of(run_operator("CAST", {reals({-1.9, 200, -200, NAN})}, int8)) == Dims{-1, 127, -128, 127});
}

TEST_CASE("BITCAST puts the lowest bits first") {
  const Tensor bytes = run_operator("BITCAST", {reals({-1.5})}, uint8);  // 0xBFC00000
  CHECK(identical(bytes, integers(uint8, {1, 4}, {0, 0, 0xC0, 0xBF})));
  CHECK(identical(run_operator("BITCAST", {bytes}, float32), reals({-1.5})));
}

TEST_CASE("RIGHT_SHIFT clamps its count") {
  CHECK(integers_of(run_operator("RIGHT_SHIFT", {list({200, 200}, uint8), list({1, 9}, uint8)}, uint8)) ==
        Dims{100, 1});
  CHECK(integers_of(run_operator("RIGHT_SHIFT", {list({-8, -8}), list({-1, 40})}, int32)) == Dims{-8, -1});
}

TEST_CASE("ATAN2 finds the quadrant, of zeros and infinities too") {
  constexpr double kPi = std::numbers::pi;
  const Tensor y =
      run_operator("ATAN2", {reals({1, -1, 0.0, -0.0, HUGE_VAL, 1}), reals({-1, 0, -0.0, 0.0, -HUGE_VAL, 1})}, float32);
  CHECK(identical(y, reals({3 * kPi / 4, -kPi / 2, kPi, -0.0, 3 * kPi / 4, kPi / 4})));
}

TEST_CASE("BUCKETIZE and FAKE_QUANT") {
  CHECK(integers_of(run_operator("BUCKETIZE", {reals({0, 1, 2.5, 9})}, int32, "boundaries: [1, 2.5]")) ==
        Dims{0, 1, 2, 2});
  // The step is 3 / 3, and 0 is 0.75 steps above min, so the levels become -1, 0, 1 and 2.
  const Tensor y =
      run_operator("FAKE_QUANT", {reals({-5, -0.5, 1.4, 5})}, float32, "min: -0.75, max: 2.25, num_bits: 2");
  CHECK(floats_of(y) == Reals{-1, 0, 1, 2});
}

TEST_CASE("LOCAL_RESPONSE_NORMALIZATION reaches its radius on both sides") {
  // The sums of squares are 1 + 1, 1 + 1 + 4 and 1 + 4.
  const Tensor y = run_operator("LOCAL_RESPONSE_NORMALIZATION", {floats(float32, {1, 1, 1, 3}, {1, 1, 2})}, float32,
                                "radius: 1, bias: 2, alpha: 1, beta: 1");
  CHECK(identical(y, floats(float32, {1, 1, 1, 3}, {1.0 / 4, 1.0 / 8, 2.0 / 7})));
}

TEST_CASE("of equal values the lowest index comes first") {
  const Tensor x = list({1, 5, 5, 1});
  CHECK(integers_of(run_operator("ARG_MAX", {x, list({0})}, int64)) == Dims{1});
  CHECK(integers_of(run_operator("ARG_MIN", {x, list({-1})}, int32)) == Dims{0});
  CHECK(integers_of(try_operator("TOPK_V2", {x, list({3})}, {int32, int32})->at(1)) == Dims{1, 2, 0});
  const auto unique = try_operator("UNIQUE", {list({5, 1, 5, 2})}, {int32, int32});
  CHECK(integers_of(unique->at(0)) == Dims{5, 1, 2});
  CHECK(integers_of(unique->at(1)) == Dims{0, 1, 0, 2});
}

TEST_CASE("REDUCE_MAX takes repeated axes, or none") {
  const Tensor x = integers(int32, {2, 2}, {1, 4, 3, 2});
  CHECK(identical(run_operator("REDUCE_MAX", {x, list({0, -2})}, int32), list({3, 4})));
  CHECK(identical(run_operator("REDUCE_MAX", {x, list({})}, int32), x));
}

TEST_CASE("suppression drops an overlap that equals the threshold, and weakens a smaller one") {
  // The second box is half of the first, with its corners exchanged. The third lies apart.
  const Tensor boxes = floats(float32, {3, 4}, {0, 0, 2, 2, 1, 2, 0, 0, 5, 5, 6, 6});
  const Tensor scores = reals({0.75, 0.5, 0.25});
  const auto hard =
      try_operator("NON_MAX_SUPPRESSION_V4", {boxes, scores, list({3}), real(0.5), real(0)}, {int32, int32});
  CHECK(integers_of(hard->at(0)) == Dims{0, 2, 0});
  CHECK(integers_of(hard->at(1)) == Dims{2});
  // exp(-0.5^2 / (2 * 0.125)) = 1 / e, so the second box falls behind the third.
  const auto soft = try_operator("NON_MAX_SUPPRESSION_V5", {boxes, scores, list({3}), real(0.6), real(0), real(0.125)},
                                 {int32, float32, int32});
  CHECK(integers_of(soft->at(0)) == Dims{0, 2, 1});
  CHECK(identical(soft->at(1), reals({0.75, 0.25, 0.5 / std::numbers::e})));
}

TEST_CASE("RFFT2D pads its input, and its results can be reshaped") {
  TfliteModel model;
  const Dim x = model.input("x", float32, {1, 2});
  const Dim spectrum = model.tensor("type: COMPLEX64");
  const Dim flat = model.tensor("type: COMPLEX64");
  model.add("RFFT2D", {x, model.constant(list({1, 4}))}, {spectrum});
  model.add("RESHAPE", {spectrum, model.constant(list({-1}))}, {flat});
  for (const char* part : {"REAL", "IMAG", "COMPLEX_ABS"}) model.add(part, {flat}, {model.output(part, float32)});
  // (3, 4, 0, 0) gives 3 + 4 (-i)^k.
  const std::vector<Tensor> y = run_model(model.bytes(), {{"x", floats(float32, {1, 2}, {3, 4})}});
  CHECK(floats_of(y[0]) == Reals{7, 3, -1});
  CHECK(floats_of(y[1]) == Reals{0, -4, 0});
  CHECK(floats_of(y[2]) == Reals{7, 5, 1});

  model.list_output(flat);
  check_failure(try_model(model.bytes()).status(), Verdict::unsupported, {"COMPLEX64"});
}

}  // namespace
}  // namespace qref::test
