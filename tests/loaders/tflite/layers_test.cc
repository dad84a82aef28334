// Convolutions and matrix products, on inputs where the engines differ.
#include "loaders/tflite/models.h"
#include "support/catch.h"

namespace qref::test {
namespace {

constexpr const char* kValid = "padding: VALID, stride_w: 1, stride_h: 1";

Operand unit(ElementType type, const Shape& shape, const Dims& values) {
  return {integers(type, shape, values), scaled(1)};
}

TEST_CASE("each engine rounds a layer's sums in its own way") {
  // The sums 1, 5, 2, -2 and 10 are scaled to 0.25, 1.25, 0.5, -0.5 and 2.5. Two roundings halve twice: 1, 3, 1, -1, 5.
  const Dims twice{1, 2, 1, -1, 3};
  const Dims ties_away{0, 1, 1, -1, 3};
  const Dims ties_even{0, 1, 0, 0, 2};
  const Dims ties_up{0, 1, 1, 0, 3};
  const auto [arithmetic, convolved, connected] = GENERATE_COPY(table<std::string, Dims, Dims>({
      {"", twice, ties_away},
      {"litert-2.2", twice, ties_away},
      {"litert-1.2", twice, twice},
      {"tflite-micro", twice, twice},
      {"xnnpack", ties_even, ties_even},
      {"rounding=single", ties_up, ties_up},
  }));
  CAPTURE(arithmetic);
  const Operand x = unit(int8, {5, 1, 1, 1}, {1, 5, 2, -2, 10});
  CHECK(integers_of(run_operator("CONV_2D", {x, unit(int8, {1, 1, 1, 1}, {1})}, int8, kValid, scaled(4), arithmetic)) ==
        convolved);
  CHECK(integers_of(run_operator("FULLY_CONNECTED", {x, unit(int8, {1, 1}, {1})}, int8, "", scaled(4), arithmetic)) ==
        connected);
}

TEST_CASE("xnnpack leaves alone a layer that LiteRT would not delegate") {
  const Operand weight_with_zero_point{integers(int8, {1, 1}, {2}), scaled(1, 1)};
  CHECK(integers_of(run_operator("FULLY_CONNECTED", {unit(int8, {1, 1}, {10}), weight_with_zero_point}, int8, "",
                                 scaled(4), "xnnpack")) == Dims{3});
}

TEST_CASE("a 64-bit sum is scaled by a 16-bit multiplier") {
  // 30000 * 3 + 2 = 90002, and a third of that is 30000.67. But 90002 * 21845 / 2^16 is 30000.2.
  const auto layer = [](const char* name, ElementType weights, ElementType bias, const char* arithmetic) {
    const bool is_conv = name == std::string("CONV_2D");
    const std::vector operands{unit(int16, {1, 1, 1, 1}, {30000}), unit(weights, Shape(is_conv ? 4 : 2, 1), {3}),
                               unit(bias, {1}, {2})};
    return integers_of(run_operator(name, operands, int16, is_conv ? kValid : "", scaled(3), arithmetic)).at(0);
  };
  CHECK(layer("CONV_2D", int8, int64, "") == 30000);
  CHECK(layer("CONV_2D", int8, int32, "") == 30001);
  CHECK(layer("FULLY_CONNECTED", int8, int64, "") == 30001);
  CHECK(layer("FULLY_CONNECTED", int16, int64, "") == 30000);
  CHECK(layer("FULLY_CONNECTED", int8, int64, "tflite-micro") == 30000);
  CHECK(layer("FULLY_CONNECTED", int8, int32, "tflite-micro") == 30001);
}

TEST_CASE("a 32-bit sum wraps") {
  const std::vector operands{unit(int8, {1, 1, 1, 1}, {1}), unit(int8, {1, 1, 1, 1}, {1}),
                             unit(int32, {1}, {INT32_MAX})};
  CHECK(integers_of(run_operator("CONV_2D", operands, int8, kValid, scaled(0x1p25))) == Dims{-64});
  CHECK(integers_of(run_operator("CONV_2D", operands, int8, kValid, scaled(0x1p25), "accumulator=saturate")) ==
        Dims{64});
}

TEST_CASE("a dynamic-range layer quantizes each row of its input") {
  const Operand weights{integers(int8, {1, 3}, {1, 100, 100}), scaled(0.5)};
  const auto layer = [&](const std::vector<double>& x, const char* options) {
    return floats_of(run_operator("FULLY_CONNECTED", {floats(float32, {3, 3}, x), weights, floats(float32, {1}, {1})},
                                  float32, options));
  };
  // The rows become 127, 0, -1 with the scale 1, then the same with the scale 2, then zeros.
  CHECK(layer({127, 0.4, -0.6, 254, 0.8, -1.2, 0, 0, 0}, "") == std::vector{14.5, 28.0, 1.0});
  // Less their zero points, -128 and -73, they become 255, 0, 2 and 200, -55, 1.
  CHECK(layer({255, 0.4, 1.6, 200, -55, 0.7, 0, 0, 0}, "asymmetric_quantize_inputs: true") ==
        std::vector{228.5, -2599.0, 1.0});
  // The zero points -72.25 and -72.75 are rounded to the nearest, so that the rows' ends fit: 199, -56 and 200, -55.
  CHECK(layer({199.25, -55.75, 0, 199.75, -55.25, 0, 0, 0, 0}, "asymmetric_quantize_inputs: true") ==
        std::vector{-2699.5, -2649.0, 1.0});
}

TEST_CASE("TRANSPOSE_CONV pads as the convolution from its output would") {
  // [1, 10] with the kernel [1, 2, 3] and a stride of 2 spreads to [1, 2, 13, 20, 30].
  const auto spread = [](Dim width, const std::string& padding) {
    TfliteModel model;
    const Dims inputs{model.constant(integers(int32, {4}, {1, 1, width, 1})),
                      model.constant(integers(int8, {1, 1, 3, 1}, {1, 2, 3}), scaled(1)),
                      model.constant(integers(int8, {1, 1, 2, 1}, {1, 10}), scaled(1))};
    model.add("TRANSPOSE_CONV", inputs, {model.output("y", int8, scaled(1))},
              "stride_w: 2, stride_h: 1, padding: " + padding);
    return try_model(model.bytes());
  };
  CHECK(integers_of(spread(3, "SAME")->at(0)) == Dims{2, 13, 20});
  CHECK(integers_of(spread(4, "SAME")->at(0)) == Dims{1, 2, 13, 20});
  CHECK(integers_of(spread(6, "VALID")->at(0)) == Dims{1, 2, 13, 20, 30, 0});
  check_failure(spread(5, "SAME").status(), Verdict::invalid, {"the output shape is [1, 1, 5, 1]"});
}

TEST_CASE("a layer refuses what it would not honour") {
  const Operand x = unit(int8, {1, 1, 1, 1}, {1});
  const Operand weights = unit(int8, {1, 1}, {1});
  check_failure(
      try_operator("FULLY_CONNECTED", {x, weights}, {int8}, "weights_format: SHUFFLED4x16INT8", scaled(1)).status(),
      Verdict::unsupported, {"shuffled"});
  check_failure(
      try_operator("FULLY_CONNECTED", {x, weights, {integers(int32, {1}, {0}), scaled(2)}}, {int8}, "", scaled(1))
          .status(),
      Verdict::invalid, {"has scale 2, expected 1"});
  check_failure(try_operator("DEPTHWISE_CONV_2D", {x, {x.value, scaled(1, 3)}}, {int8}, kValid, scaled(1)).status(),
                Verdict::invalid, {"the zero point 3, expected 0"});
}

}  // namespace
}  // namespace qref::test
