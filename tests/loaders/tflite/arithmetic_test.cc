// Elementwise arithmetic, quantizers, reductions and images, on inputs where the engines differ.
#include <cmath>

#include "loaders/tflite/models.h"
#include "support/catch.h"

namespace qref::test {
namespace {

Operand row(ElementType type, const Dims& values, const Scaled& quantization = scaled(1)) {
  return {integers(type, {std::ssize(values)}, values), quantization};
}

Operand axis(Dim index) { return integers(int32, {1}, {index}); }

TEST_CASE("with scales that are powers of two, LiteRT rounds an int16 input before it adds") {
  // 0.5 - 3 and -0.5 + 3.
  const std::vector operands{row(int16, {2, -2}, scaled(0.25)), row(int16, {-3, 3})};
  const auto sum = [&](const char* options, const char* arithmetic) {
    return integers_of(run_operator("ADD", operands, int16, options, scaled(1), arithmetic));
  };
  CHECK(sum("pot_scale_int16: true", "") == Dims{-2, 2});
  CHECK(sum("pot_scale_int16: false", "") == Dims{-3, 3});
  CHECK(sum("pot_scale_int16: true", "tflite-micro") == Dims{-3, 3});
  check_failure(try_operator("ADD", operands, {int16}, "pot_scale_int16: true", scaled(2)).status(), Verdict::invalid,
                {"powers of two"});
  CHECK(try_operator("ADD", operands, {int16}, "pot_scale_int16: true", scaled(2), "tflite-micro").ok());
}

TEST_CASE("XNNPACK sends the ties of a sum up, if the scales are within its range") {
  const auto sum = [](float b_scale, const char* arithmetic) {
    const std::vector operands{row(int8, {-5}, scaled(0.5)), row(int8, {0}, scaled(b_scale))};
    return integers_of(run_operator("ADD", operands, int8, "", scaled(1), arithmetic)).at(0);
  };
  CHECK(sum(0x1p-10, "") == -3);
  CHECK(sum(0x1p-10, "xnnpack") == -2);
  CHECK(sum(0x1p-11, "xnnpack") == -3);
}

TEST_CASE("plain integers wrap, and infinities stay") {
  CHECK(integers_of(run_operator("ADD", {row(int32, {INT32_MAX}, {}), row(int32, {1}, {})}, int32)) == Dims{INT32_MIN});
  CHECK(integers_of(run_operator("MUL", {row(int16, {200}, {}), row(int16, {200}, {})}, int16)) == Dims{40000 - 65536});
  CHECK(integers_of(run_operator("DIV", {row(int32, {-7}, {}), row(int32, {2}, {})}, int32)) == Dims{-3});
  CHECK(floats_of(run_operator("DIV", {floats(float32, {1}, {1}), floats(float32, {1}, {0})}, float32)) ==
        std::vector{HUGE_VAL});
}

TEST_CASE("a quantized DIV is unpredictable where LiteRT shifts by more than 31") {
  const auto divide = [](const Dims& a, const Dims& b, const char* arithmetic = "") {
    return try_operator("DIV", {row(int8, a), row(int8, b)}, {int8}, "", scaled(1), arithmetic);
  };
  CHECK(integers_of(divide({100, -100, 8}, {3, 3, -3})->at(0)) == Dims{33, -33, -3});
  // 0 has 31 redundant sign bits, 4 is 2^2, and the ratio 1 is 2^1 / 2.
  check_failure(divide({0}, {4}).status(), Verdict::unpredictable, {"is 32", "rounding=binary64"});
  CHECK(integers_of(divide({0, 7}, {4, -2}, "rounding=binary64")->at(0)) == Dims{0, -4});
  check_failure(divide({1}, {0}).status(), Verdict::invalid, {"divisor"});
}

TEST_CASE("neighbours with a small scale compare as equal") {
  // 3 and 4 become 256 * 3 / 1024 and 256 * 4 / 1024, which both round to 1.
  const auto holds = [](const char* relation, ElementType type) {
    return integers_of(run_operator(relation, {row(type, {3}, scaled(0x1p-10)), row(type, {4}, scaled(0x1p-10))},
                                    boolean)) == Dims{1};
  };
  CHECK(holds("EQUAL", int8));
  CHECK(!holds("LESS", int8));
  CHECK(holds("EQUAL", int16));
  CHECK(holds("LESS", int16));
}

TEST_CASE("QUANTIZE has ties away from zero, and XNNPACK's has them to even") {
  const Tensor x = floats(float32, {4}, {0.5, 2.5, -2.5, HUGE_VAL});
  CHECK(integers_of(run_operator("QUANTIZE", {x}, int8, "", scaled(1))) == Dims{1, 3, -3, 127});
  CHECK(integers_of(run_operator("QUANTIZE", {x}, int8, "", scaled(1), "xnnpack")) == Dims{0, 2, -2, 127});

  TfliteModel per_channel;
  const Dim y =
      per_channel.tensor("type: INT8, shape: [4], quantization: {scale: [1, 0.5, 0.25, 1], zero_point: [0, 1, 2, 3]}");
  per_channel.add("QUANTIZE", {per_channel.constant(x)}, {y});
  per_channel.list_output(y);
  CHECK(integers_of(run_model(per_channel.bytes()).at(0)) == Dims{1, 6, -8, 127});
}

TEST_CASE("XNNPACK changes a scale in 256ths, but not a type") {
  // 35.4 and -38.4. Two roundings go by 71 / 2 and -77 / 2, and 77 / 256 gives 35.49 and -38.5.
  const Operand x = row(int8, {118, -128}, scaled(0.3F));
  CHECK(integers_of(run_operator("QUANTIZE", {x}, int8, "", scaled(1))) == Dims{36, -39});
  CHECK(integers_of(run_operator("QUANTIZE", {x}, int8, "", scaled(1), "xnnpack")) == Dims{35, -38});
  CHECK(integers_of(run_operator("QUANTIZE", {x}, uint8, "", scaled(1, 128), "xnnpack")) == Dims{164, 89});
}

TEST_CASE("MEAN rounds twice even for equal scales") {
  const Operand x{integers(int8, {2, 4}, {1, 1, 1, 2, 1, 2, 3, 4}), scaled(1)};  // 1.25 and 2.5.
  CHECK(integers_of(run_operator("MEAN", {x, axis(1)}, int8, "", scaled(1))) == Dims{2, 3});
  CHECK(integers_of(run_operator("MEAN", {x, axis(1)}, int8, "", scaled(1), "xnnpack")) == Dims{1, 2});
}

TEST_CASE("XNNPACK's MEAN scales the stored values and the zero points apart") {
  // With k = f32(0.15), 190 k is 28.500002 in float32. But f32(-66 k) + 256 k is 28.5.
  const Operand x = row(int8, {-33, -33}, scaled(0.3F, -128));
  CHECK(integers_of(run_operator("MEAN", {x, axis(0)}, int8, "", scaled(1), "xnnpack")) == Dims{28});
  CHECK(integers_of(run_operator("MEAN", {x, axis(0)}, int8, "", scaled(1), "xnnpack,stored-sums-scaled=off")) ==
        Dims{29});
}

TEST_CASE("REDUCE_PROD scales after each product") {
  // r = 1 / 8^(1/3) = 1/2. Then 3 * 3 / 2 gives 5, 5 * 3 / 2 gives 8, and the result is 4, where 27 / 8 is 3.4.
  CHECK(integers_of(run_operator("REDUCE_PROD", {row(int8, {3, 3, 3}), axis(0)}, int8, "", scaled(8))) == Dims{4});
}

TEST_CASE("TFLite Micro's int8 sums take the zero point off once too often") {
  const Operand x = row(int8, {11, 21}, scaled(1, 1));
  CHECK(integers_of(run_operator("ADD_N", {x, x}, int8, "", scaled(1))) == Dims{19, 39});
  CHECK(integers_of(run_operator("CUMSUM", {x, axis(0)}, int8, "", scaled(1))) == Dims{9, 29});
}

TEST_CASE("RESIZE_BILINEAR has weights of 10 bits, and XNNPACK's of 11") {
  const auto resize = [](ElementType type, const Dims& x, Dim width, const char* arithmetic = "") {
    const Operand image{integers(type, {1, 1, std::ssize(x), 1}, x), scaled(1)};
    return try_operator("RESIZE_BILINEAR", {image, integers(int32, {2}, {1, width})}, {type}, "", scaled(1),
                        arithmetic);
  };
  CHECK(integers_of(resize(int8, {0, -1}, 4)->at(0)) == Dims{0, -1, -1, -1});
  CHECK(integers_of(resize(int8, {0, -1}, 4, "xnnpack")->at(0)) == Dims{0, 0, -1, -1});
  // A step of 2/3 is 683/1024, or 1365/2048.
  CHECK(integers_of(resize(int16, {0, 30000}, 3)->at(0)) == Dims{0, 20010, 30000});
  CHECK(integers_of(resize(int16, {0, 30000}, 3, "bilinear=11-bit")->at(0)) == Dims{0, 19995, 30000});
  // A step of 1/600 is rounded up to 2/1024, which leaves the image.
  check_failure(resize(int8, {7}, 600).status(), Verdict::unpredictable, {"output index 512"});
  CHECK(integers_of(resize(int8, {7}, 600, "xnnpack")->at(0)) == Dims(600, 7));
}

}  // namespace
}  // namespace qref::test
