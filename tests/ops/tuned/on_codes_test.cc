// QDQ groups, which planning moves onto their stored integers.
#include <cmath>

#include "layers.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "support/catch.h"
#include "trial.h"

namespace qref::test {
namespace {

using ops::Binary;

Dim count_with(const std::multiset<std::string>& outcomes, const std::string& step) {
  return std::ranges::count_if(outcomes, [&](const std::string& steps) {
    return (" " + steps + " ").find(" " + step + " ") != std::string::npos;
  });
}

Tensor one_float(double x) { return floats(float32, {}, {x}); }

Tensor scales(Trial& t, const Shape& shape, double most) {
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = most * static_cast<double>(t.between(1 << 20, 1 << 22)) * 0x1p-22;
  return floats(float32, shape, values);
}

Value zero_point(Trial& t, ElementType type, const Shape& shape = {}) {
  return t.either(t.one_in(4) ? Tensor() : t.some_integers(type, shape));
}

Value dequantized(Value codes, Value scale, Value zero = {}) { return emit(ops::Dequantize{}, {codes, scale, zero}); }

Value quantized(Trial& t, Value x, const Tensor& scale) {
  const ElementType type = t.pick({int8, uint8, uint8, int4});
  return emit(ops::Quantize{type}, {x, t.either(scale), zero_point(t, type)});
}

Value activated(Trial& t, Value x, double reach) {
  const auto bound = [&] { return t.either(t.one_in(3) ? Tensor() : t.some_floats(float32, {}, reach, true)); };
  if (t.one_in(4)) x = t.either(t.some_floats(float32, term_shape(t, x.dim(-1)), reach)) + x;
  if (t.one_in(4)) return binary(Binary::maximum, x, t.constant(one_float(0)));
  return t.one_in(4) ? emit(ops::Clamp{}, {x, bound(), bound()}) : x;
}

TEST_CASE("a product between quantizers equals the plain kernels", "[tuned]") {
  const std::string name = GENERATE("MatMul", "Conv", "DepthwiseConv", "TransposeConv");
  const auto ran = trials(120, [&](Trial& t) {
    const Value real = layer(t, name, float32, {}, [&](const Shape& x, const Shape& w, Dim columns) -> Values {
      const ElementType x_type = t.pick({int8, uint8});
      const ElementType w_type = t.pick({int8, uint8, int4});
      Shape per_column(name == "MatMul" ? 1 : w.size(), 1);
      per_column[0] = t.one_in(3) ? 1 : columns;
      const Tensor x_scale =
          t.one_in(12) ? t.some_floats(float32, {}, t.pick({1e-40, 1.0, 1e36})) : scales(t, {}, 0.02);
      return {dequantized(t.input(t.some_integers(x_type, x)), t.either(x_scale), zero_point(t, x_type)),
              dequantized(t.either(t.some_integers(w_type, w)), t.either(scales(t, per_column, 0.01)),
                          zero_point(t, w_type, t.one_in(2) ? per_column : Shape{})),
              t.either(t.one_in(3) ? Tensor() : t.some_floats(float32, term_shape(t, columns), 4, t.one_in(10))),
              {},
              {}};
    });
    const Value y = quantized(t, activated(t, real, 8), scales(t, {}, t.pick({0.03, 0.3})));
    return t.one_in(12) ? Values{y, real} : Values{y};
  });
  CHECK(count_with(ran, name + "OnCodes") > 70);
}

TEST_CASE("only a maximum with a number is joined to a product as its lower bound", "[tuned]") {
  const auto function = GENERATE(Binary::maximum, Binary::minimum);
  const double bound = GENERATE(0.5, std::nan(""));
  const auto ran = trials(3, [&](Trial& t) {
    const Value scale = t.constant(one_float(0.01));
    const Value x = dequantized(t.input(t.some_integers(int8, {9, 20})), scale);
    const Value w = dequantized(t.constant(t.some_integers(int8, {20, 12})), scale);
    const Value y = binary(function, emit(ops::MatMul{float32}, {x, w, {}, {}, {}}), t.constant(one_float(bound)));
    return Values{emit(ops::Quantize{int8}, {y, t.constant(one_float(0.1)), {}})};
  });
  CHECK(count_with(ran, "MatMulOnCodes") == (function == Binary::maximum && !std::isnan(bound) ? 3 : 0));
}

TEST_CASE("a float product of dequantized weights equals the plain kernels", "[tuned]") {
  const std::string name = GENERATE("MatMul", "Conv", "TransposeConv");
  const auto ran = trials(50, [&](Trial& t) {
    return Values{layer(t, name, float32, {}, [&](const Shape& x, const Shape& w, Dim columns) -> Values {
      const ElementType type = t.pick({int8, uint8, int4});
      Shape per_column(name == "MatMul" ? 1 : w.size(), 1);
      per_column[0] = t.one_in(3) ? 1 : columns;
      const Tensor scale = t.some_floats(float32, per_column, t.pick({0.01, 0.01, 1e-42}), t.one_in(8));
      return {t.input(t.some_floats(float32, x, 4, t.one_in(4))),
              dequantized(t.either(t.some_integers(type, w)), t.either(scale),
                          zero_point(t, type, t.one_in(2) ? per_column : Shape{})),
              t.either(t.one_in(3) ? Tensor() : t.some_floats(float32, term_shape(t, columns), 4, t.one_in(10))),
              {},
              {}};
    })};
  });
  CHECK(count_with(ran, name + "OnWeightCodes") > 35);
}

// The scales are tenths, or powers of two, so every 10th to 50th real result is a tie, and the float32 roundings on the
// way decide it. A large bias, which the addend takes away again, makes those roundings coarse.
TEST_CASE("an estimate leaves ties and their neighbours to the plain formula", "[tuned]") {
  const std::string name = GENERATE("MatMul", "Conv", "DepthwiseConv", "TransposeConv");
  const auto ran = trials(60, [&](Trial& t) {
    const double unit = t.pick({0.1, 0.3, 0.25});
    const double bias = t.pick({0.0, 0.0, 100.0, 70000.0});
    const Dim reach = t.pick({3, 20, 127});
    const Value real = layer(t, name, float32, {}, [&](const Shape& x, const Shape& w, Dim /*columns*/) -> Values {
      return {dequantized(t.input(t.some_integers(int8, x, -reach, reach)), t.constant(one_float(unit))),
              dequantized(t.constant(t.some_integers(int8, w, -reach, reach)), t.constant(one_float(unit))),
              t.constant(one_float(bias)),
              {},
              {}};
    });
    const Value step = t.constant(one_float(unit * unit * t.pick({2.0, 10.0, 50.0, 2.03, 9.9})));
    return Values{emit(ops::Quantize{int8}, {real + t.constant(one_float(-bias)), step, {}})};
  });
  CHECK(count_with(ran, name + "OnCodes") > 45);
}

// The two halves of each sum cancel to a tie or its neighbour, so the result is small and the terms' roundings are not.
TEST_CASE("an estimate allows for the roundings in a long sum that cancels", "[tuned]") {
  const auto ran = trials(40, [](Trial& t) {
    constexpr Dim kPairs = 600;
    constexpr Dim kRows = 40;
    const Dim a = t.between(30, 120);
    const Dim b = t.between(30, 120);
    Dims x;
    for (Dim r = 0; r < kRows; ++r) {
      for (Dim k = 0; k < kPairs; ++k) x.insert(x.end(), {a, b});
      x.push_back(r - kRows / 2);
    }
    Dims w;
    for (Dim k = 0; k < kPairs; ++k) w.insert(w.end(), {b, -a});
    w.push_back(1);
    // A power of two leaves only the other operand to be rounded.
    const auto some_scale = [&] { return t.one_in(3) ? 0x1p-6 : widen<double>(scales(t, {}, 0.02))[0]; };
    const double x_scale = some_scale();
    const double w_scale = some_scale();
    const Value real =
        emit(ops::MatMul{float32},
             {dequantized(t.input(integers(int8, {kRows, 2 * kPairs + 1}, x)), t.constant(one_float(x_scale))),
              dequantized(t.constant(integers(int8, {2 * kPairs + 1, 1}, w)), t.constant(one_float(w_scale))),
              {},
              {},
              {}});
    return Values{
        emit(ops::Quantize{int8}, {real, t.constant(one_float(x_scale * w_scale * t.pick({2.01, 4.1, 9.7}))), {}})};
  });
  CHECK(ran.count("MatMulOnCodes") == 40);
}

TEST_CASE("a depthwise convolution with a large window keeps a depthwise twin", "[tuned]") {
  const auto ran = trials(12, [](Trial& t) {
    const Value x = t.input(t.some_integers(uint8, {1, 90, 5}));
    const Value w = t.constant(t.some_integers(int8, {5, 75, 1}));
    if (t.one_in(2)) return Values{emit(ops::Conv{{{.size = 75}}, 5, int32}, {x, w, {}, {}, {}})};
    const Value scale = t.constant(one_float(0.01));
    const Value y =
        emit(ops::Conv{{{.size = 75}}, 5, float32}, {dequantized(x, scale), dequantized(w, scale), {}, {}, {}});
    return Values{quantized(t, y, one_float(0.3))};
  });
  CHECK(count_with(ran, "DepthwiseConv") == 12);
}

TEST_CASE("a Softmax between quantizers equals the plain kernels", "[tuned]") {
  const auto ran = trials(60, [](Trial& t) {
    const ElementType type = t.pick({int8, uint8});
    const Dim count = t.pick({t.between(2, 40), t.between(250, 262), t.between(300, 700)});
    const Dim high = t.one_in(3) ? lowest(type) + 2 : highest(type);  // Equal elements make ties.
    const Value x =
        dequantized(t.input(t.some_integers(type, {t.between(4, 9) + 1024 / count, count}, lowest(type), high)),
                    t.constant(scales(t, {}, t.pick({0.01, 0.2, 50.0}))), t.constant(t.some_integers(type, {})));
    const Value y = emit(ops::Softmax{1, t.pick({1.0, 0.7})}, {x});
    const ElementType result = t.pick({int8, uint8});
    return Values{
        emit(ops::Quantize{result}, {y, t.constant(one_float(t.pick({0x1p-8, 1e-4, 2.0 / static_cast<double>(count)}))),
                                     t.constant(integers(result, {}, {lowest(result)}))})};
  });
  CHECK(ran.count("SoftmaxOnCodes") == 60);
}

// Their differences are small beside the rounding of each to float32, which so decides a result now and then.
TEST_CASE("a Softmax of large and close values dequantizes them in float32", "[tuned]") {
  const auto ran = trials(20, [](Trial& t) {
    const Value x = dequantized(t.input(t.some_integers(uint8, {500, 12}, 248, 255)), t.constant(scales(t, {}, 1)));
    return Values{emit(ops::Quantize{uint8}, {emit(ops::Softmax{1}, {x}), t.constant(one_float(0x1p-9)), {}})};
  });
  CHECK(ran.count("SoftmaxOnCodes") == 20);
}

Value moved(Trial& t, Value x) {
  const Dim axis = t.between(0, x.rank() - 1);
  switch (t.between(0, 4)) {
    case 0: return move_axis(x, axis, t.between(0, x.rank() - 1));
    case 1:
      return reshape(x, {element_count(x.shape(), 0, axis), x.dim(axis), element_count(x.shape(), axis + 1, x.rank())});
    case 2: return concat({x, x}, axis);
    case 3: {
      ops::Slice half{Dims(x.rank(), 0), Dims(x.rank(), 1), x.shape()};
      half.step[axis] = 2;
      half.shape[axis] = (x.dim(axis) + 1) / 2;
      return emit(half, {x});
    }
    default: {
      const Dim most = x.dim(axis) - (t.one_in(12) ? 0 : 1);
      const ops::Gather gather{axis, {.from_end = !t.one_in(12), .clamp = t.one_in(4)}};
      return emit(gather, {x, t.either(t.some_integers(int64, {t.between(1, 5)}, -x.dim(axis), most))});
    }
  }
}

TEST_CASE("data movement on stored integers equals that on their real values", "[tuned]") {
  const auto ran = trials(400, [](Trial& t) {
    const ElementType type = t.pick({int8, uint8, int16, uint16});
    const Shape shape{t.between(1, 4), t.between(1, 4), t.between(1, 4), t.between(1, 20)};
    Shape per_axis(t.between(1, 4), 1);
    per_axis[0] = t.one_in(3) ? shape[4 - per_axis.size()] : 1;
    const Tensor scale =
        t.one_in(8) ? t.some_floats(float32, per_axis, t.pick({1e-42, 1e38})) : scales(t, per_axis, 0.1);
    const Tensor zero = t.some_integers(type, t.one_in(2) ? per_axis : Shape{});
    const Value real = dequantized(t.input(t.some_integers(type, shape)), t.either(scale), t.either(zero));
    Value x = real;
    for (Dim steps = t.between(0, 3); steps > 0; --steps) x = t.one_in(6) ? activated(t, x, 4) : moved(t, x);
    const bool same = scale.size() == 1 && zero.size() == 1 && !t.one_in(3);
    const Value y =
        same ? emit(ops::Quantize{type}, {x, t.constant(reshaped(scale, {})), t.constant(reshaped(zero, {}))})
             : quantized(t, x, scales(t, {}, 0.1));
    return t.one_in(4) ? Values{y, t.pick({x, real})} : Values{y};
  });
  const auto has_no_floats = [](const std::string& steps) {
    return steps.find("uantize") == std::string::npos && steps.find("Table") == std::string::npos && steps != "invalid";
  };
  CHECK(std::ranges::count_if(ran, has_no_floats) > 20);
  CHECK(count_with(ran, "Gather") > 40);
  CHECK(ran.count("invalid") > 0);
}

TEST_CASE("a max pool on stored integers equals that on their real values", "[tuned]") {
  const auto ran = trials(150, [](Trial& t) {
    const ElementType type = t.pick({int8, uint8, int16, uint16});
    auto [window, shape] = window_and_image(t, t.between(1, 20));
    for (std::size_t a = 0; a < window.size(); ++a) {  // Some windows hold nothing but padding.
      if (t.one_in(3)) shape[a + 1] = std::max<Dim>(window[a].span() - window[a].pad_before - window[a].pad_after, 1);
    }
    const Value scale = t.constant(one_float(t.pick({0.1, 0.1, 0.1, -0.1, 0.0})));
    const Value zero = t.constant(t.some_integers(type, {}));
    const Value x = dequantized(t.input(t.some_integers(type, shape)), scale, zero);
    const Value y = emit(ops::Pool{Binary::maximum, window, float32}, {x});
    return Values{t.one_in(2) ? y : emit(ops::Quantize{type}, {y, scale, zero})};
  });
  CHECK(ran.count("Pool (Reshape)") > 5);
}

}  // namespace
}  // namespace qref::test
