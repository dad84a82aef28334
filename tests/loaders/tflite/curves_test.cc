// Activations, curves and softmax. S(v; r) rounds twice: first v m / 2^31 with ties up, then the shift, away from zero.
#include <cmath>

#include "loaders/tflite/models.h"
#include "support/catch.h"

namespace qref::test {
namespace {

struct Function {
  std::string name;
  ElementType type;
  Scaled input;
  Scaled output;
  std::string options;

  Tensor row(const Dims& x) const { return integers(type, {std::ssize(x)}, x); }

  Dims operator()(const Dims& x, const std::string& arithmetic = {}) const {
    return integers_of(run_operator(name, {{row(x), input}}, type, options, output, arithmetic));
  }

  Status status(const Dims& x) const { return try_operator(name, {{row(x), input}}, {type}, options, output).status(); }
};

TEST_CASE("The RELUs rescale, and then clamp") {
  // A ratio of 1/4 is 1/2 and a shift of 1. So 1 becomes 0.5, then 1, then 0.5 again, and 1; and 5 becomes 3, then 2.
  const Function relu{"RELU", int8, scaled(1, -10), scaled(4, 7)};
  CHECK(relu({-50, -9, -5, 110}) == Dims{7, 8, 9, 37});
  CHECK(relu({-50, -9, -5, 110}, "rounding=single") == Dims{7, 7, 8, 37});

  // 1 is 33.3 steps of the output.
  CHECK(Function{"RELU_N1_TO_1", uint8, scaled(0.06F, 100), scaled(0.03F, 50)}({0, 95, 255}) == Dims{17, 40, 83});
  CHECK(Function{"RELU_0_TO_1", uint8, scaled(0.06F, 100), scaled(0.03F, 50)}({0, 105, 255}) == Dims{50, 60, 83});
  // Here it is 16.7 steps.
  CHECK(Function{"RELU_N1_TO_1", uint8, scaled(0.06F, 100), scaled(0.06F, 50)}({0, 255}) == Dims{33, 67});
}

TEST_CASE("TFLite Micro's RELU6 stays in the input's encoding") {
  const Function relu6{"RELU6", int8, scaled(0.1F, -5), scaled(0.05F)};
  CHECK(relu6({-20, 5, 100}) == Dims{0, 20, 120});
  CHECK(relu6({-20, 5, 100}, "relu6-unscaled") == Dims{-5, 5, 55});
  CHECK(relu6({-20, 5, 100}, "tflite-micro") == Dims{-5, 5, 55});
}

TEST_CASE("ABS saturates quantized values, and wraps plain ones") {
  CHECK(Function{"ABS", int8, scaled(1, 3), scaled(1, -128)}({-128, 0, 3, 10}) == Dims{3, -125, -128, -121});
  CHECK(Function{"ABS", int16, scaled(1), scaled(1)}({-32768, -5}) == Dims{32767, 5});
  CHECK(Function{"ABS", int16}({-32768, -5}) == Dims{-32768, 5});
}

TEST_CASE("LEAKY_RELU applies the sign of alpha after rounding") {
  // -0.5 and -1.5 round up to 0 and -1, and are then negated. With the sign inside, 0.5 and 1.5 round up.
  const Function leaky{"LEAKY_RELU", int8, scaled(1), scaled(1, 10), "alpha: -0.5"};
  CHECK(leaky({-1, -3, 4}) == Dims{10, 11, 14});
  CHECK(leaky({-1, -3, 4}, "signed-slope-multiplier") == Dims{11, 12, 14});
}

TEST_CASE("XNNPACK's LEAKY_RELU has slopes in 256ths, where it takes them") {
  // -118 * 0.6 = -70.8, and -71 / 2 rounds to -36. In 256ths, -118 * 77 / 256 = -35.49.
  const Function leaky{"LEAKY_RELU", int8, scaled(1), scaled(1), "alpha: 0.3"};
  CHECK(leaky({-118}) == Dims{-36});
  CHECK(leaky({-118}, "xnnpack") == Dims{-35});

  // 5 * f32(1.7) is just above 8.5, and 5 * 435 / 256 below it. A slope of 0.0034 is less than 1 / 256.
  CHECK(Function{"LEAKY_RELU", int8, scaled(1.7F), scaled(1), "alpha: 0.3"}({5}, "xnnpack") == Dims{8});
  CHECK(Function{"LEAKY_RELU", int8, scaled(1.7F), scaled(1), "alpha: 0.002"}({5}, "xnnpack") == Dims{9});
}

TEST_CASE("XNNPACK's LOGISTIC rounds to float32 once") {
  // The value is 246.500017 steps. In float32 throughout it is 246.5, a tie, which would go to even.
  const Function logistic{"LOGISTIC", int8, scaled(0.036178578F, 4), scaled(1.0F / 256, -128)};
  CHECK(logistic({94}, "xnnpack") == Dims{119});
  CHECK(logistic({94}, "xnnpack,logistic-rounded-once=off") == Dims{118});
}

TEST_CASE("PRELU's slopes broadcast to the input, and are int8 for int16") {
  const Operand x{integers(int16, {2, 2}, {-1000, -1000, 1000, 0}), scaled(1)};
  const Operand slopes{integers(int8, {2}, {3, -7}), scaled(0.25F, 1)};  // 0.5 and -2
  CHECK(integers_of(run_operator("PRELU", {x, slopes}, int16, "", scaled(2))) == Dims{-250, 1000, 500, 0});
  check_failure(
      try_operator("PRELU", {floats(float32, {2}, {1, 2}), floats(float32, {2, 1}, {1, 2})}, {float32}).status(),
      Verdict::invalid, {"[2, 1]", "broadcasts"});
}

TEST_CASE("8-bit curves are the rounded float function") {
  // 256 logistic(v) for v = -8, 0, 1 and 7.94 is 0.09, 128, 187.15 and 255.91.
  CHECK(Function{"LOGISTIC", int8, scaled(0x1p-4F), scaled(0x1p-8F, -128)}({-128, 0, 16, 127}) ==
        Dims{-128, 0, 59, 127});
  // 10 exp(v) for v = -1, 2 and 127 is 3.68, 73.89 and infinite.
  CHECK(Function{"EXP", int8, scaled(1), scaled(0.1F)}({-1, 2, 127}) == Dims{4, 74, 127});
  // 10 ln 100 = 46.05.
  CHECK(Function{"LOG", int8, scaled(1), scaled(0.1F, 9)}({-3, 0, 1, 100}) == Dims{-128, -128, 9, 55});
  // 100 (exp(-1) - 1) = -63.2.
  CHECK(Function{"ELU", int8, scaled(1), scaled(0.01F)}({-1, 1}) == Dims{-63, 100});
  // 10000 GELU(-3) is -40.497, and by the formula with tanh -36.37.
  CHECK(Function{"GELU", uint8, scaled(1, 3), scaled(1e-4F, 100)}({0}) == Dims{60});
  CHECK(Function{"GELU", uint8, scaled(1, 3), scaled(1e-4F, 100), "approximate: true"}({0}) == Dims{64});
}

TEST_CASE("XNNPACK adds the zero point to a table's entry, and then rounds to even") {
  const Function tanh{"TANH", int8, scaled(1), scaled(0.4F)};  // 1 is 2.5 steps.
  CHECK(tanh({127, -128}) == Dims{3, -3});
  CHECK(tanh({127, -128}, "xnnpack") == Dims{2, -2});
  CHECK(Function{"TANH", int8, scaled(1), scaled(0.4F, 1)}({127, -128}, "xnnpack") == Dims{4, -2});
  CHECK(Function{"EXP", int8, scaled(1), scaled(0.4F)}({0}, "xnnpack") == Dims{3});  // It does not take EXP.
}

TEST_CASE("TFLite Micro's 8-bit TANH does not read the output's quantization") {
  const Function tanh{"TANH", int8, scaled(0x1p-4F), scaled(0x1p-6F, 5)};  // tanh(1) = 0.76159
  CHECK(tanh({16}) == Dims{54});
  CHECK(tanh({16}, "tflite-micro") == Dims{97});
}

TEST_CASE("16-bit LOGISTIC and TANH share a table") {
  // Entry 24 is 65536 logistic(1) = 47910.66, plus 0.65, rounded: 47911. Half of it is a tie, which goes outwards.
  const auto curve = [](const char* name, float scale) {
    return Function{name, int16, scaled(scale), scaled(0x1p-15F)};
  };
  CHECK(curve("LOGISTIC", 0x1p-12F)({0, 4096, -4096}) == Dims{16384, 23956, 8812});
  CHECK(curve("TANH", 0x1p-12F)({0, 2048, -2048}) == Dims{0, 15143, -15143});
  CHECK(curve("TANH", 0x1p-11F)({1024, 32767, -32768}) == Dims{15143, 32767, -32767});
  // 12288 * 0.001 is cut to 25165 / 2^11, and 1000 times that rounds to 12288.
  CHECK(curve("LOGISTIC", 0.001F)({1000, 32767, -32768}) == Dims{23956, 32767, 1});
}

TEST_CASE("16-bit EXP follows the real function") {
  Dims x;
  for (Dim value = -32768; value < 14000; value += 97) x.push_back(value);
  const Dims y = Function{"EXP", int16, scaled(0x1p-12F), scaled(0x1p-10F)}(x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    // The table's samples are up to one step of the input, 2^-12, from where they are read.
    const double real = 1024 * std::exp(static_cast<double>(x[i]) / 4096);
    REQUIRE(std::abs(static_cast<double>(y[i]) - real) <= 1.5 + 4e-4 * real);
  }
}

TEST_CASE("SQRT is cut, and RSQRT rounded") {
  // The roots of 35 and 100, over 3, are 1.97 and 3.33.
  const Function sqrt{"SQRT", int8, scaled(1, -2), scaled(3, -5)};
  CHECK(sqrt({-2, 33, 98}) == Dims{-5, -4, -2});
  check_failure(sqrt.status({0, -3}), Verdict::invalid, {"-3"});

  // 32 / sqrt(v) for v = 1/4, 3/4 and 1 is 64, 36.95 and 32.
  const Function rsqrt{"RSQRT", int8, scaled(0.25F, -100), scaled(0x1p-5F, 1)};
  CHECK(rsqrt({-100, -99, -97, -96}) == Dims{127, 65, 38, 33});
  check_failure(rsqrt.status({-101}), Verdict::invalid, {"-101"});
}

TEST_CASE("16-bit RSQRT is a table in LiteRT, which is far off near 0") {
  const Function rsqrt{"RSQRT", int16, scaled(1), scaled(0x1p-14F)};
  CHECK(rsqrt({0, 4, 16384}, "tflite-micro") == Dims{32767, 8192, 128});
  // The entries at 0 and 128 are 32768 - (17110 - 2056) / 2 = 25241 and 1451 - (1238 - 1184) / 2 = 1424.
  // 4 / 128 of the way from one to the other is 24496.7.
  CHECK(rsqrt({4, 16384}) == Dims{24497, 128});
}

TEST_CASE("SOFTMAX of 8 bits fills its output's range") {
  const Operand x{integers(int8, {4}, {9, 9, 9, 9}), scaled(0.1F)};
  CHECK(integers_of(run_operator("SOFTMAX", {x}, int8, "beta: 1", scaled(0x1p-8F, -128))) == Dims(4, -64));
  CHECK(integers_of(run_operator("SOFTMAX", {x}, int16, "beta: 1", scaled(0x1p-16F, -32768))) == Dims(4, -16384));
  check_failure(try_operator("SOFTMAX", {x}, {int8}, "beta: 1", scaled(0x1p-8F)).status(), Verdict::invalid,
                {"zero point 0", "-128"});
  check_failure(try_operator("SOFTMAX", {x}, {uint8}, "beta: 1", scaled(0x1p-8F)).status(), Verdict::invalid,
                {"uint8"});
}

TEST_CASE("LiteRT's optimized SOFTMAX reads the output's scale") {
  // The shares are 0.731 and 0.269: 187.2 and 68.8 in 256ths, and 186.4 and 68.6 in 255ths.
  const Function softmax{"SOFTMAX", uint8, scaled(0.5F), scaled(1.0F / 255), "beta: 1"};
  CHECK(softmax({9, 7}) == Dims{187, 69});
  CHECK(softmax({9, 7}, "litert-default") == Dims{186, 69});
}

TEST_CASE("SOFTMAX of 16 bits follows the real function") {
  const Dims x{0, 1000, -2000, 500, -30000};
  double sum = 0;
  for (const Dim value : x) sum += std::exp(0.002 * static_cast<double>(value));
  for (const char* arithmetic : {"", "tflite-micro"}) {
    const Dims y = Function{"SOFTMAX", int16, scaled(0.001F), scaled(0x1p-15F), "beta: 2"}(x, arithmetic);
    for (std::size_t i = 0; i < x.size(); ++i)
      CHECK(std::abs(static_cast<double>(y[i]) - 32768 * std::exp(0.002 * static_cast<double>(x[i])) / sum) <= 3);
  }
}

TEST_CASE("SOFTMAX of 16 bits gives the bits of LiteRT 2.4's reference kernel") {
  const Function softmax{"SOFTMAX", int16, scaled(0.001F), scaled(0x1p-15F), "beta: 1"};
  const Dims second{12371, 10159, 8184, 6482, 5062, 3906, 2986, 2265, 1709, 1284, 960, 717, 535, 397};
  const Dims first{20396, 22610, 24584, 26286, 27706, 28863, 29782, 30502, 31058, 31483, 31807, 32051, 32233, 32370};
  for (Dim k = 0; k < std::ssize(first); ++k) CHECK(softmax({0, -500 - 300 * k}) == Dims{first[k], second[k]});

  // Only a sum of four or more has bits that are rounded off before its reciprocal is looked up.
  CHECK(softmax({0, -10, -20, -30, -40, -80}) == Dims{5626, 5570, 5514, 5459, 5405, 5193});
  CHECK(softmax({0, -10, -20, -30, -40, -97}) == Dims{5641, 5584, 5529, 5474, 5420, 5119});
}

TEST_CASE("LOG_SOFTMAX counts down from the highest value in sixteenths") {
  // 16 ln 2 = 11.09. With ln(1 + exp(-1)) = 0.3133 the results are -5.01 and -21.01 sixteenths.
  const Function log_softmax{"LOG_SOFTMAX", int8, scaled(1), scaled(0x1p-4F, 127)};
  CHECK(log_softmax({3, 3}) == Dims{116, 116});
  CHECK(log_softmax({3, 2, -100}) == Dims{122, 106, -128});
}

TEST_CASE("L2_NORMALIZATION") {
  // 128 * 3/5 = 76.8, and 128 * 4/5 = 102.4.
  CHECK(Function{"L2_NORMALIZATION", uint8, scaled(1, 10), scaled(0x1p-7F, 128)}({13, 6}) == Dims{205, 26});
  const Tensor tiny = run_operator("L2_NORMALIZATION", {floats(float32, {2}, {0x1p-24, 0})}, float32);
  CHECK(floats_of(tiny)[0] == 0x1p-24F / 1e-6F);
}

TEST_CASE("A curve refuses the types and encodings that no engine takes") {
  check_failure(Function{"EXP", uint8, scaled(1), scaled(1)}.status({0}), Verdict::invalid, {"uint8", "int8, int16"});
  check_failure(Function{"RELU", int16, scaled(1, 1), scaled(1)}.status({0}), Verdict::invalid, {"zero point 1"});
  check_failure(Function{"LOGISTIC", int8, scaled(1), scaled(0.01F)}.status({0}), Verdict::invalid, {"1/256"});
  check_failure(Function{"TANH", int16, scaled(1), scaled(0x1p-14F)}.status({0}), Verdict::invalid, {"1/32768"});
}

}  // namespace
}  // namespace qref::test
