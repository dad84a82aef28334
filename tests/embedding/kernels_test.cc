#include "qref/kernels.h"

#include "qref/catch2.h"
#include "support/catch.h"
#include "support/helpers.h"

namespace qref::test {
namespace {

using Int8s = std::vector<std::int8_t>;
using Int16s = std::vector<std::int16_t>;
using Int32s = std::vector<std::int32_t>;
using Floats = std::vector<float>;

constexpr Multiplier kQuarter{1 << 30, 32};
constexpr Multiplier kOne{1 << 30, 30};

void check_ok(const Status& status) {
  INFO(status.message());
  REQUIRE(status.ok());
}

kernels::Options each_kind() { return {.kernels = GENERATE("plain", "tuned")}; }

static_assert(shift_right(-10, 2, Rounding::half_away) == -3);         // -2.5
static_assert(apply_multiplier(5, kQuarter, Rounding::half_up) == 1);  // 1.25
static_assert(apply_multiplier(5, kQuarter, Rounding::twice) == 2);    // 2.5 -> 3, and 1.5 -> 2

TEST_CASE("derive_multiplier rounds where it is told to") {
  // 0.1 is 0.8 * 2^-3, and 0.8 * 2^31 = 1717986918.4. As a float32, 0.1 is 13421773 * 2^-27, and that * 2^7 is exact.
  CHECK(derive_multiplier({0.1})->multiplier == 1717986918);
  CHECK(derive_multiplier({0.1})->shift == 34);
  CHECK(derive_multiplier({0.1}, Derivation::float32_product)->multiplier == 13421773 * 128);
  CHECK(derive_multiplier({1, 1, 10}, Derivation::float32_product)->multiplier == 1717986918);
  CHECK(derive_multiplier({1, 1, 10}, Derivation::float32)->multiplier == 13421773 * 128);
  check_failure(derive_multiplier({1, 1, 0}).status(), Verdict::usage, {"is inf"});
  check_failure(derive_multiplier({0x1p31}).status(), Verdict::usage, {"below 2^31"});
}

TEST_CASE("rescale takes a multiplier for each channel, zero points and a clamp") {
  const kernels::Options options = each_kind();
  const Int32s x{6, 6, -5, -500, 41, 99};
  Int8s y(6);
  kernels::Rescaling how{.multipliers = {kQuarter, kOne}, .input_zero = 1, .output_zero = -3, .high = 90};
  // Less 1: 5, -6 and 40 are halved twice, to 2, -2 and 10; 5, -501 and 98 stay.
  check_ok(kernels::rescale({x, {3, 2}}, how, y, options));
  CHECK(y == Int8s{-1, 2, -5, -128, 7, 90});

  how.rounding = Rounding::half_up;  // 1.25 -> 1 and -1.5 -> -1
  check_ok(kernels::rescale({x, {3, 2}}, how, y, options));
  CHECK(y == Int8s{-2, 2, -4, -128, 7, 90});
}

TEST_CASE("rescale keeps to its domain, and a failure writes nothing") {
  using Domain = kernels::Rescaling::Domain;
  const kernels::Options options = each_kind();
  Int32s y{7};
  const Int32s x{1 << 29};  // It fits 31 bits, as NNAPI asks at a shift of 30, but not TOSA's 30.
  check_failure(kernels::rescale(x, {.multipliers = {kOne}, .domain = Domain::tosa_scale32}, y, options),
                Verdict::unpredictable, {"30 bits"});
  CHECK(y == Int32s{7});
  check_ok(kernels::rescale(x, {.multipliers = {kOne}}, y, options));
  CHECK(y == x);

  std::int64_t wide = std::int64_t{3} << 40;
  const kernels::Rescaling narrow{{{5, 40}}, Rounding::half_up, Domain::tosa_scale16};
  check_ok(kernels::rescale({int48, &wide, {}}, narrow, y, options));
  CHECK(y == Int32s{15});
  wide <<= 10;
  check_failure(kernels::rescale({int48, &wide, {}}, narrow, y, options), Verdict::usage, {"outside int48"});
}

TEST_CASE("tile writes to a buffer, or gives a tensor of its own") {
  const kernels::Options options = each_kind();
  Int16s x{1, 2};
  std::int16_t buffer[8] = {};
  check_ok(kernels::tile({x, {2, 1}}, {2, 2}, {buffer, 8}, options));
  CHECK_THAT(buffer, catch2::Matches(integers(int16, {4, 2}, {1, 1, 2, 2, 1, 1, 2, 2})));

  Tensor y;
  check_ok(kernels::tile(x, {1}, {int16, y}, options));
  x[0] = 9;
  CHECK(integers_of(y) == Dims{1, 2});
}

TEST_CASE("gelu works in place, and on float16") {
  const kernels::Options options = each_kind();
  // Phi(1) = 0.8413447460685429 and Phi(-2) = 0.022750131948179207.
  Floats x{1, -2};
  check_ok(kernels::gelu(x, x, options));
  CHECK(x == Floats{0.8413447460685429F, -0.045500263896358414F});

  std::uint16_t half = 0x3C00;  // 1. Phi(1) * 2^11 = 1723.07, and 1723 is 0x400 + 0x2BB.
  check_ok(kernels::gelu({float16, &half, {}}, {float16, &half, 1}, options));
  CHECK(half == 0x3ABB);

  x = {1};  // (1 + tanh(sqrt(2 / pi) * 1.044715)) / 2
  check_ok(kernels::gelu_tanh(x, x, options));
  CHECK(x == Floats{0.8411919906082768F});
}

TEST_CASE("matrix_product gives its sums, or rescales them") {
  const kernels::Options options = each_kind();
  const std::vector<std::uint8_t> x{129, 130, 125, 128};  // [[1, 2], [-3, 0]]
  const Int8s weights{2, 3, 4, 5};                        // [[1, 2], [3, 4]]
  const Int32s bias{100, -1};
  kernels::Accumulation how{.input_zero = 128, .weight_zero = 1, .bias = bias};
  Int32s sums(4);
  check_ok(kernels::matrix_product({x, {2, 2}}, {weights, {2, 2}}, how, sums, options));
  CHECK(sums == Int32s{107, 9, 97, -7});

  how.rescaling = {.multipliers = {kQuarter}, .rounding = Rounding::half_even, .low = 0};
  Int8s y(4);
  check_ok(kernels::matrix_product({x, {2, 2}}, {weights, {2, 2}}, how, y, options));
  CHECK(y == Int8s{27, 2, 24, 0});

  const Int16s large{32767, 32767, 32767};  // 3 * 32767^2 > 2^31
  check_failure(kernels::matrix_product({large, {1, 3}}, {large, {3, 1}}, {}, {sums.data(), 1}, options),
                Verdict::unpredictable, {"3221028867"});
}

TEST_CASE("convolution follows its window") {
  const kernels::Options options = each_kind();
  const Int8s x{2, 3, 4, 5, 6};  // 1 to 5
  const Int8s weights{10, 1};
  Int32s y(3);
  // Padded: 0 1 2 3 4 5 0. The pairs are (0, 2), (2, 4) and (4, 0).
  check_ok(
      kernels::convolution({x, {1, 5, 1}}, {weights, {1, 2, 1}}, {{2}, {2}, {1}, {1}}, {.input_zero = 1}, y, options));
  CHECK(y == Int32s{2, 24, 40});

  y.resize(4);  // Two channels, each with one weight.
  check_ok(kernels::convolution({x.data(), {1, 2, 1, 2}}, {weights, {2, 1, 1, 1}}, {.groups = 2}, {}, y, options));
  CHECK(y == Int32s{20, 3, 40, 5});
}

TEST_CASE("rnn carries its state, in either direction") {
  using enum kernels::Rnn::Activation;
  const kernels::Options options = each_kind();
  const Floats x{1, 3};
  const Floats two{2};
  const Floats half{0.5};
  kernels::Rnn layer{{two, {1, 1}}, {half, {1, 1}}, half, two, identity};
  Floats steps(2);
  Floats last(1);
  // h' = 2 x + h / 2 + 2.5, from h = 2.
  check_ok(kernels::rnn({x, {2, 1, 1}}, {two, {1, 1}}, layer, steps, last, options));
  CHECK(steps == Floats{5.5, 11.25});
  CHECK(last == Floats{11.25});
  layer.reverse = true;
  check_ok(kernels::rnn({x, {2, 1, 1}}, {}, layer, steps, {}, options));
  CHECK(steps == Floats{8.75, 8.5});

  // A batch of two, whose sums are -2 and 7.
  const Floats batch{-1, 3.5};
  for (const auto& [activation, expected] : std::vector<std::pair<kernels::Rnn::Activation, Floats>>{
           {relu, {0, 7}},
           {relu1, {-1, 1}},
           {relu6, {0, 6}},
           {tanh, {-0.9640275800758169F, 0.9999983369439447F}},
           {sigmoid, {0.11920292202211755F, 0.9990889488055994F}}}) {
    check_ok(
        kernels::rnn({batch, {1, 2, 1}}, {}, {{two, {1, 1}}, {half, {1, 1}}, {}, {}, activation}, steps, {}, options));
    CHECK(steps == expected);
  }
}

TEST_CASE("quantized_lstm steps a cell") {
  // Each gate's sum is 0 or saturated. So f = 1/2, i = 1 - f, g = -1 and o = 1, within two parts in a thousand.
  const kernels::Options options = each_kind();
  const Int8s zero{0};
  const Int8s minus{-100};
  const Int8s plus{100};
  const auto gate = [&](const Int8s& weight) {
    return kernels::QuantizedLstm::Gate{{weight, {1, 1}}, {zero, {1, 1}}, {}, {}, {}, {1 << 30, 27}};
  };
  kernels::QuantizedLstm layer{.forget_gate = gate(zero),
                               .cell_gate = gate(minus),
                               .output_gate = gate(plus),
                               .hidden_multiplier = *derive_multiplier({0x1p-30, 1, 0.01}),
                               .hidden_zero = 4};
  const Int16s previous_cell{3 << 11};
  Int8s output(1);
  Int16s cell(1);
  const auto step = [&] {
    return kernels::quantized_lstm({plus, {1, 1}}, {zero, {1, 1}}, {previous_cell, {1, 1}}, layer, output, cell,
                                   options);
  };
  check_ok(step());
  CHECK(cell == Int16s{1 << 11});  // 3 / 2 - 1 / 2
  CHECK(output == Int8s{76 + 4});  // tanh(1) = 0.7616

  layer.cell_clip = 1 << 10;  // tanh(0.5) = 0.4621, which a projection of 100 / 128 takes to 36 steps.
  layer.projection_weights = {plus, {1, 1}};
  layer.projection_multiplier = {1 << 30, 37};
  layer.output_zero = -1;
  check_ok(step());
  CHECK(output == Int8s{36 - 1});
  layer.projection_clip = 20;
  check_ok(step());
  CHECK(output == Int8s{20 - 1});

  layer.cell_clip = -1;
  check_failure(step(), Verdict::invalid, {"cell_clip is -1"});
  layer.hidden_multiplier.shift = 64;
  check_failure(step(), Verdict::invalid, {"hidden_multiplier has shift 64"});
  layer.cell_integer_bits = 7;
  check_failure(step(), Verdict::invalid, {"cell_integer_bits is 7"});
}

TEST_CASE("quantized_lstm with the documented multipliers equals NNAPI's operation", "[protobuf]") {
  const Result<Model> model = Model::load(testdata("quantized_lstm.nnapi.textproto"));
  REQUIRE(model.ok());
  Result<Interpreter> interpreter = Interpreter::create(*model);
  check_ok(interpreter->run());
  const auto input = [&](int k) { return *interpreter->tensor("input" + std::to_string(k)); };
  const auto in_float32 = [](double a, double b, double c) {
    return *derive_multiplier({a, b, c}, Derivation::float32);
  };

  const Int32s bias(8, 5000000);
  const Int32s projection_bias(3, -900);
  Multiplier layer_norm = *derive_multiplier({5e-5F});
  layer_norm.shift -= 12;
  const auto gate = [&](int k, int peephole) {
    return kernels::QuantizedLstm::Gate{input(1 + k),
                                        input(5 + k),
                                        bias,
                                        peephole > 0 ? input(peephole) : Tensor(),
                                        input(15 + k),
                                        in_float32(0.004F, 0.01F, 0.0005F),
                                        in_float32(0.005F, 0.008F, 0.0005F),
                                        in_float32(0x1p-13, 1e-6F, 0.0005F),
                                        layer_norm};
  };
  const kernels::QuantizedLstm layer{.input_gate = gate(0, 9),
                                     .forget_gate = gate(1, 10),
                                     .cell_gate = gate(2, 0),
                                     .output_gate = gate(3, 11),
                                     .hidden_multiplier = in_float32(0x1p-30, 1, 0.008F),
                                     .projection_weights = input(12),
                                     .projection_bias = projection_bias,
                                     .projection_multiplier = in_float32(0.005F, 0.008F, 0.008F),
                                     .input_zero = 3,
                                     .hidden_zero = 5,
                                     .output_zero = -7,
                                     .cell_integer_bits = 2,
                                     .cell_clip = 20480,
                                     .projection_clip = 51};
  Int8s output(6);
  Int16s cell(16);
  check_ok(kernels::quantized_lstm(input(0), input(13), input(14), layer, output, cell));
  CHECK(compare(output, interpreter->outputs()[0]));
  CHECK(compare(cell, interpreter->outputs()[1]));
}

TEST_CASE("a direct call says what is wrong with its arguments") {
  using namespace kernels;
  const Int8s x{1, 2, 3, 4};
  const Floats reals{1, 2, 3, 4};
  const Input matrix{x, {2, 2}};
  const Input image{x, {1, 4, 1}};
  Int8s y(4);
  Int32s sums(4);
  const auto usage = [](const Status& status, const std::string& phrase) {
    check_failure(status, Verdict::usage, {phrase});
  };
  const auto invalid = [](const Status& status, const std::string& phrase) {
    check_failure(status, Verdict::invalid, {phrase});
  };
  usage(tile({}, {}, y), "x is omitted");
  usage(tile({x, {5}}, {1}, y), "x: the buffer has 4 bytes, expected 5");
  usage(tile({int8, nullptr, {4}}, {1}, y), "null");
  usage(tile(x, {1}, {int8, nullptr, 4}), "y is null");
  usage(tile(x, {2}, y), "y has 4 elements, but the result is int8 [8]");
  usage(tile(x, {1}, sums), "y has type int32");
  usage(tile(x, {1}, y, {.kernels = "fastest"}), "fastest");
  invalid(gelu(x, y), "expected a float");
  invalid(rescale(x, {}, y), "0 multipliers");
  invalid(rescale(x, {.multipliers = {kOne}, .high = 128}, y), "the clamp is [-128, 128]");
  invalid(matrix_product({reals, {2, 2}}, matrix, {}, sums), "x has type float32");
  invalid(matrix_product(matrix, matrix, {.input_zero = 128}, sums), "128, outside int8");
  invalid(matrix_product(matrix, matrix, {.bias = x}, sums), "bias has type int8");
  invalid(convolution(image, matrix, {}, {}, sums), "the weights have shape [2, 2]");
  invalid(convolution(image, image, {.strides = {0}}, {}, sums), "strides is [0]");
  check_failure(tile(x, {1 << 20}, y, {.limits = {.memory_bytes = 1000}}), Verdict::unsupported, {"1000"});
}

TEST_CASE("the Catch2 matcher describes a mismatch") {
  const Tensor expected = integers(int8, {2}, {1, 2});
  const catch2::Matches exactly(expected);
  CHECK_FALSE(exactly.match(Int8s{1, 3}));
  CHECK(exactly.describe().find("at [1]: 3, expected 2") != std::string::npos);
  CHECK_THAT((Int8s{1, 3}), catch2::Matches(expected, {.steps = 1}));
  CHECK_THAT(expected, catch2::Matches(expected));
  CHECK(Catch::StringMaker<Tensor>::convert(expected) == "[1, 2]");
}

}  // namespace
}  // namespace qref::test
