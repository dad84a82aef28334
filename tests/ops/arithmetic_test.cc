// The corners of the plain arithmetic kernels. The loaders' tests cover their ordinary use.
#include <cmath>
#include <tuple>

#include "ops/cast.h"
#include "ops/elementwise.h"
#include "ops/products.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/rescale.h"
#include "support/catch.h"
#include "support/helpers.h"
#include "tensor/random.h"

namespace qref::test {
namespace {

using namespace ops;

Tensor one(ElementType type, Dim value) { return integers(type, {}, {value}); }

TEST_CASE("integer operations are exact, and then wrap or saturate") {
  using enum Overflow;
  constexpr Dim kTop = INT64_MIN;  // 2^63 as a uint64.
  const std::vector<std::tuple<Binary::Function, Overflow, ElementType, Dim, Dim, Dim>> rows = {
      {Binary::add, wrap, int8, 127, 1, -128},
      {Binary::add, saturate, int64, INT64_MAX, 1, INT64_MAX},
      {Binary::add, unpredictable, uint64, kTop, 1, kTop + 1},
      {Binary::subtract, saturate, uint64, 1, 2, 0},
      {Binary::subtract, saturate, int4, -8, 1, -8},
      {Binary::multiply, saturate, int64, INT64_MAX, -2, INT64_MIN},
      {Binary::divide, wrap, int64, INT64_MIN, -1, INT64_MIN},
      {Binary::divide, wrap, uint64, kTop, 2, Dim{1} << 62},
      {Binary::divide, wrap, int32, -7, 2, -3},
      {Binary::floor_divide, wrap, int32, -7, 2, -4},
      {Binary::remainder, wrap, int32, -7, 2, -1},
      {Binary::modulo, wrap, int32, 7, -2, -1},
      {Binary::modulo, wrap, int64, INT64_MIN, -1, 0},
      {Binary::power, unpredictable, int64, -2, 63, INT64_MIN},
      {Binary::power, saturate, int64, -3, 41, INT64_MIN},
      {Binary::power, wrap, int32, -1, -3, -1},
      {Binary::power, wrap, int32, 2, -1, 0},
      {Binary::maximum, wrap, uint64, kTop, 1, kTop},
      {Binary::shift_left, wrap, int8, 3, 6, -64},
      {Binary::shift_left, wrap, uint8, 1, 200, 0},
      {Binary::shift_right, wrap, int8, -128, 100, -1},
      {Binary::shift_right_logical, wrap, int8, -128, 1, 64},
  };
  for (const auto& [function, overflow, type, a, b, expected] : rows) {
    CAPTURE(function, a, b);
    CHECK(integers_of(plain(Binary{function, overflow}, {one(type, a), one(type, b)})) == Dims{expected});
  }
  const auto fails = [](Binary::Function function, Dim b) {
    return status_of([&] { plain(Binary{function}, {integers(int8, {1, 2}, {0, 100}), one(int8, b)}); });
  };
  check_failure(fails(Binary::add, 28), Verdict::unpredictable, {"[0, 1]", "100 + 28 = 128", "int8"});
  check_failure(fails(Binary::modulo, 0), Verdict::unpredictable, {"division by zero"});
  check_failure(fails(Binary::shift_left, -1), Verdict::unpredictable, {"shifted by -1"});
}

TEST_CASE("a float maximum orders the zeros and keeps or drops a NaN") {
  const Tensor a = floats(float32, {3}, {-0.0, NAN, 1});
  const Tensor b = floats(float32, {3}, {0.0, 2, NAN});
  CHECK(identical(plain(Binary{Binary::maximum}, {a, b}), floats(float32, {3}, {0.0, NAN, NAN})));
  CHECK(identical(plain(Binary{Binary::minimum_number}, {b, a}), floats(float32, {3}, {-0.0, 2, 1})));
}

TEST_CASE("a 64-bit integer is rounded to a float once") {
  // 2^60 + 2^36 + 1 is just above a float32 tie. Binary64 would drop the 1, and the tie would then go down.
  CHECK(floats_of(plain(Cast{float32}, {one(int64, (Dim{1} << 60) + (Dim{1} << 36) + 1)}))[0] == 0x1p60 + 0x1p37);
  CHECK(floats_of(plain(Cast{float64}, {one(uint64, -1)}))[0] == 0x1p64);
}

TEST_CASE("a cast to an integer meets its overflow rule") {
  const Tensor x = floats(float64, {5}, {-1.9, 300.5, NAN, 0x1p63, -HUGE_VAL});
  CHECK(integers_of(plain(Cast{uint8, Overflow::saturate}, {x})) == Dims{0, 255, 0, 255, 0});
  CHECK(integers_of(plain(Cast{uint8, Overflow::wrap}, {x})) == Dims{255, 44, 0, 0, 0});
  CHECK(integers_of(plain(Cast{int64, Overflow::saturate}, {x})) == Dims{-1, 300, 0, INT64_MAX, INT64_MIN});
  CHECK(integers_of(plain(Cast{int64, Overflow::saturate}, {one(uint64, INT64_MIN)})) == Dims{INT64_MAX});
  check_failure(status_of([&] { plain(Cast{int8}, {x}); }), Verdict::unpredictable, {"[1] is 300.5"});
}

Dim rescaled(const Rescale& how, Dim x, Dim multiplier, Dim shift) {
  return integers_of(plain(how, {one(int48, x), one(int32, multiplier), one(int8, shift)}))[0];
}

TEST_CASE("Rescale takes off one zero point, rounds, adds the other and saturates") {
  const Rescale how{.type = int8, .input_zero = 5, .output_zero = -20};
  CHECK(rescaled(how, 7989, 1583594044, 40) == 12 - 20);  // 7984 gives 11.499, and 12 when rounded twice.
  CHECK(rescaled(how, 500, 1 << 30, 31) == 127);
  CHECK(rescaled(how, -500, 1 << 30, 31) == -128);
  CHECK(rescaled({int32, Rounding::half_up, Rescale::scale16}, -(Dim{1} << 47), 32767, 47) == -32767);
}

TEST_CASE("Rescale refuses what is outside its domain, and takes what is just inside") {
  const std::vector<std::tuple<Rescale::Domain, Dim, Dim, Dim, const char*>> rows = {
      {Rescale::scale32, 127, 1, 8, nullptr},
      {Rescale::scale32, 128, 1, 8, "outside the 8 bits"},
      {Rescale::scale32, -128, 1, 8, nullptr},
      {Rescale::scale32, -129, 1, 8, "outside the 8 bits"},
      {Rescale::shifted_int32, 255, -1, 8, nullptr},
      {Rescale::shifted_int32, 256, 1, 8, "outside the 9 bits"},
      {Rescale::scale32, 0, -1, 8, "the multiplier"},
      {Rescale::scale32, 0, 1, 1, "the shift"},
      {Rescale::scale32, 0, 1, 62, nullptr},
      {Rescale::scale32, 0, 1, 63, "the shift"},
      {Rescale::scale16, 0, 32768, 8, "the multiplier"},
      {Rescale::scale16, Dim{1} << 33, 1, 2, "must fit int32"},
  };
  for (const auto& row : rows) {
    const Status status = status_of([&] {
      rescaled({.type = int32, .domain = std::get<0>(row)}, std::get<1>(row), std::get<2>(row), std::get<3>(row));
    });
    CAPTURE(std::get<1>(row), std::get<2>(row), std::get<3>(row));
    if (std::get<4>(row) == nullptr) {
      CHECK(status.ok());
    } else {
      check_failure(status, Verdict::unpredictable, {std::get<4>(row)});
    }
  }
}

TEST_CASE("a zero point added before the rounding is rounded with the value") {
  Random random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const auto rounding = static_cast<Rounding>(random.between(0, 7));
    const Dim x = random.between(-60, 60);
    const Dim zero = random.between(-5, 5);
    const Rescale how{int32, rounding, Rescale::scale16, 0, zero, Rounding::half_away, true};
    REQUIRE(rescaled(how, x, 1, 3) == shift_right(x + 8 * zero, 3, rounding));
  }
}

TEST_CASE("Quantize divides in its precision, and sends ties to even before the zero point") {
  const Tensor x = floats(float32, {6}, {0.25, 0.75, -0.25, 1e9, -HUGE_VAL, NAN});
  CHECK(integers_of(plain(Quantize{int8}, {x, floats(float32, {}, {0.5}), one(int8, 3)})) ==
        Dims{3, 5, 3, 127, -128, -128});
  // In float32 0.35 / 0.1 is 3.5, which goes to 4. The exact quotient of those two floats is 3.49999989.
  const std::vector<Tensor> near_tie = {floats(float32, {}, {0.35}), floats(float32, {}, {0.1}), {}};
  CHECK(integers_of(plain(Quantize{int8, float32}, near_tie)) == Dims{4});
  CHECK(integers_of(plain(Quantize{int8, float64}, near_tie)) == Dims{3});
}

TEST_CASE("an accumulator that overflows on the way meets its rule") {
  const Tensor a = integers(int32, {1, 3}, {INT32_MAX, 10, -20});
  const std::vector<Tensor> operands = {a, integers(int8, {3, 1}, {1, 1, 1}), {}, {}, {}};
  CHECK(integers_of(plain(MatMul{int32, {Accumulation::total_fits}}, operands)) == Dims{INT32_MAX - 10});
  CHECK(integers_of(plain(MatMul{int32, {Accumulation::saturates}}, operands)) == Dims{INT32_MAX - 20});
  check_failure(status_of([&] {
                  plain(MatMul{int32, {Accumulation::every_sum_fits}}, operands);
                }),
                Verdict::unpredictable, {"element [0, 0] reaches 2147483657"});
}

TEST_CASE("an overflowing sum says whether its bias is the cause, and which switch wraps it") {
  const Accumulation::Rule rule = GENERATE(Accumulation::total_fits, Accumulation::every_sum_fits);
  const auto products = [](Accumulation::Rule held) {
    const Accumulation accumulation{held};
    return std::vector{Operator(MatMul{int32, accumulation}), Operator(Conv{{{}}, 1, int32, accumulation}),
                       Operator(TransposeConv{{{}}, 1, int32, accumulation})};
  };
  const auto operands = [](Dim x, Dim bias) {
    return std::vector<Tensor>{
        integers(int32, {1, 1, 1}, {x}), integers(int8, {1, 1, 1}, {2}), one(int32, bias), {}, {}};
  };
  for (const Operator& op : products(rule)) {
    check_failure(status_of([&] { op.evaluate(operands(5, INT32_MAX)); }), Verdict::unpredictable,
                  {"2147483657, outside int32", "The bias, 2147483647, causes it", "sum to 10,",
                   "--arithmetic accumulator=wrap"});
    check_failure(status_of([&] { op.evaluate(operands(1 << 30, 7)); }), Verdict::unpredictable,
                  {"the products alone overflow", "--arithmetic accumulator=wrap"});
  }
  for (const Operator& op : products(Accumulation::wraps)) {
    CHECK(integers_of(op.evaluate(operands(5, INT32_MAX))[0]) == Dims{INT32_MIN + 9});
  }
}

TEST_CASE("a 64-bit operand less its zero point wraps") {
  // Modulo 2^64, -2^63 - 3 is 2^63 - 3.
  const std::vector<Tensor> operands = {
      integers(int64, {1, 1}, {INT64_MIN}), integers(int64, {1, 1}, {1}), {}, one(int64, 3), {}};
  CHECK(integers_of(plain(MatMul{int64, {.rule = Accumulation::wraps}}, operands)) == Dims{INT64_MAX - 2});
}

TEST_CASE("saturating pair sums see the stored values, and a convolution's padding") {
  // The taps are the padding, stored as 200, and 255: (200 + 255) * 127 = 57785 is cut to 32767.
  // The zero point's share, 200 * 254 = 50800, is then taken off in full.
  const std::vector<Tensor> operands = {
      integers(uint8, {1, 1, 1}, {255}), integers(int8, {1, 2, 1}, {127, 127}), {}, one(uint8, 200), {}};
  const Window window = {{.size = 2, .pad_before = 1}};
  CHECK(integers_of(plain(Conv{window, 1, int32}, operands)) == Dims{55 * 127});
  CHECK(integers_of(plain(Conv{window, 1, int32, {.rule = Accumulation::wraps, .saturates_pairs = true}}, operands)) ==
        Dims{32767 - 50800});

  // The padding is never written out. The first window lies in it, so its 50800 is cut too; the second is as above.
  Window far = window;
  far[0].stride = Dim{1} << 40;
  far[0].pad_before += far[0].stride;
  CHECK(integers_of(plain(Conv{far, 1, int32, {.rule = Accumulation::wraps, .saturates_pairs = true}}, operands)) ==
        Dims{32767 - 50800, 32767 - 50800});
}

TEST_CASE("a float sum adds in ascending order, the bias last, and skips the padding") {
  // In binary64 (2^60 + 1) - 2^60 is 0, and any other order of these four terms gives something other than 3.
  const Tensor a = floats(float32, {1, 3}, {0x1p60, 1, -0x1p60});
  CHECK(floats_of(
            plain(MatMul{float32}, {a, floats(float32, {3, 1}, {1, 1, 1}), floats(float32, {}, {3}), {}, {}}))[0] == 3);
  CHECK(floats_of(plain(Reduce{Binary::add, {1}, float32}, {a}))[0] == 0);
  const std::vector<Tensor> operands = {
      floats(float32, {1, 1, 1}, {2}), floats(float32, {1, 2, 1}, {HUGE_VAL, 3}), {}, {}, {}};
  CHECK(floats_of(plain(Conv{{{.size = 2, .pad_before = 1}}, 1, float32}, operands))[0] == 6);
}

TEST_CASE("a double rounding sends the first tie up, and the second away from zero") {
  // Halved twice: -1 -> -0.5 -> 0; -3 -> -1.5 -> -1 -> -0.5 -> -1; and 5 -> 2.5 -> 3 -> 1.5 -> 2.
  const Tensor y = plain(Rescale{int8}, {integers(int32, {3}, {-1, -3, 5}), one(int32, 1 << 30), one(int32, 32)});
  CHECK(integers_of(y) == Dims{0, -1, 2});
}

TEST_CASE("Dequantize subtracts its zero point") {
  const Tensor y = plain(Dequantize{}, {one(int8, 7), floats(float32, {}, {0.5}), one(int8, -3)});
  CHECK(floats_of(y) == std::vector{5.0});
}

}  // namespace
}  // namespace qref::test
