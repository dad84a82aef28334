// Each operation on a case small enough to work by hand, and each rule of an operation.
#include <cmath>

#include "loaders/webnn/graph_text.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test::webnn {
namespace {

constexpr double kInf = HUGE_VAL;
constexpr double kNan = NAN;

Tensor f(const Shape& shape, const std::vector<double>& values) { return floats(float32, shape, values); }
Tensor f(const std::vector<double>& values) { return f({std::ssize(values)}, values); }
Tensor n(ElementType type, const Dims& values) { return integers(type, {std::ssize(values)}, values); }
Tensor counting(const Shape& shape) { return integers(float32, shape, iota(element_count(shape), 1)); }

Single unary(const std::string& type, const Tensor& x, const Tensor& y, const std::string& options = {}) {
  return {type, {{"input", x}}, options, {y}};
}

Single function(const std::string& kind, const Tensor& x, const Tensor& y) {
  return unary("element_wise_unary." + kind, x, y);
}

Single binary(const std::string& kind, const Tensor& a, const Tensor& b, const Tensor& y) {
  return {"element_wise_binary." + kind, {{"lhs", a}, {"rhs", b}}, {}, {y}};
}

Single scaled(const std::string& type, const Tensor& x, const Tensor& scale, const Tensor& zero, const Tensor& y) {
  return {type, {{"input", x}, {"scale", scale}, {"zero_point", zero}}, {}, {y}};
}

std::string bounds(const std::string& low, const std::string& high) {
  return wrapped("min_value", low) + wrapped("max_value", high);
}

std::string padding(const Dims& before, const Dims& after, const std::string& mode, const std::string& value = {}) {
  return list("beginning_padding", before) + list("ending_padding", after) + wrapped("mode", wrapped(mode, value));
}

std::string range(Dim start, Dim size, Dim stride) {
  return text("m_ranges {{ values {{ value {{ new {{ m_start: {} m_size: {} m_stride: {} }} }} }} }}", start, size,
              stride);
}

// These vary the width alone.
std::string window(Dim stride = 1, Dim dilation = 1, Dim left = 0, Dim right = 0) {
  return size2d("strides", 1, stride) + size2d("dilations", 1, dilation) +
         wrapped("padding", size2d("beginning", 0, left) + size2d("ending", 0, right));
}

Single pool(const std::string& kind, const Tensor& x, Dim width, const std::string& options, const Tensor& y) {
  return unary("pool2d." + kind, x, y, size2d("window_dimensions", 1, width) + options);
}

Single conv(const std::string& kind, const Tensor& x, const Tensor& filter, Dim groups, const std::string& options,
            const Tensor& y) {
  return {"conv2d." + kind, {{"input", x}, {"filter", filter}}, options + text("m_groups: {}", groups), {y}};
}

Tensor row(const std::vector<double>& values) { return f({1, 1, std::ssize(values), 1}, values); }

void check_all(const std::vector<Single>& cases, ImageLayout layout = ImageLayout::nhwc) {
  for (const Single& each : cases) each.check(layout);
}

void check_refusals(Verdict verdict, const std::vector<std::pair<Single, std::string>>& cases) {
  for (const auto& [each, phrase] : cases) check_failure(each.run().status(), verdict, {each.type, phrase});
}

}  // namespace

TEST_CASE("WebNN's elementwise operations") {
  const Tensor a = f({1, 2, 3, kNan});
  const Tensor p = n(uint8, {0, 0, 4, 4});
  const Tensor q = n(uint8, {0, 3, 0, 3});
  const Tensor halves = f({-1.5, 0.5, 2.5});
  const Tensor odd = f({kNan, -kInf, 1});
  check_all({
      binary("kAdd", f({2, 1}, {1, 2}), f({10, 20}), f({2, 2}, {11, 21, 12, 22})),
      binary("kSub", n(int4, {-3, 7}), n(int4, {5, 7}), n(int4, {-8, 0})),
      binary("kMul", n(uint64, {Dim{1} << 62}), n(uint64, {2}), n(uint64, {INT64_MIN})),  // 2^63
      binary("kDiv", n(int32, {7, -7}), n(int32, {2}), n(int32, {3, -3})),
      binary("kMax", a, f({2}), f({2, 2, 3, kNan})),
      binary("kMin", a, f({2}), f({1, 2, 2, kNan})),
      binary("kPow", f({-2, 9}), f({3, 0.5}), f({-8, 3})),
      binary("kEqual", a, f({2}), n(uint8, {0, 1, 0, 0})),
      binary("kNotEqual", a, f({2}), n(uint8, {1, 0, 1, 1})),
      binary("kGreater", a, f({2}), n(uint8, {0, 0, 1, 0})),
      binary("kGreaterOrEqual", a, f({2}), n(uint8, {0, 1, 1, 0})),
      binary("kLesser", a, f({2}), n(uint8, {1, 0, 0, 0})),
      binary("kLesserOrEqual", a, f({2}), n(uint8, {1, 1, 0, 0})),
      binary("kLogicalAnd", p, q, n(uint8, {0, 0, 0, 1})),
      binary("kLogicalOr", p, q, n(uint8, {0, 1, 1, 1})),
      binary("kLogicalXor", p, q, n(uint8, {0, 1, 1, 0})),
      function("kLogicalNot", q, n(uint8, {1, 0, 1, 0})),
      function("kAbs", halves, f({1.5, 0.5, 2.5})),
      function("kNeg", halves, f({1.5, -0.5, -2.5})),
      function("kSign", n(int8, {-9, 0, 9}), n(int8, {-1, 0, 1})),
      function("kCeil", halves, f({-1, 1, 3})),
      function("kFloor", halves, f({-2, 0, 2})),
      function("kRoundEven", halves, f({-2, 0, 2})),
      function("kSqrt", f({6.25}), f({2.5})),
      function("kReciprocal", f({4, -0.0}), f({0.25, -kInf})),
      // Ten digits of each function at 1 or 2.
      function("kExp", f({1}), f({2.718281828})),
      function("kLog", f({2}), f({0.6931471806})),
      function("kSin", f({1}), f({0.8414709848})),
      function("kCos", f({1}), f({0.5403023059})),
      function("kTan", f({1}), f({1.557407725})),
      function("kErf", f({1}), f({0.8427007929})),
      function("kIsNaN", odd, n(uint8, {1, 0, 0})),
      function("kIsInfinite", odd, n(uint8, {0, 1, 0})),
      function("kCast", halves, n(int8, {-1, 0, 2})),
      function("kCast", n(int32, {-1, 258}), n(uint8, {255, 2})),
      function("kCast", n(int32, {2049, 70000}), floats(float16, {2}, {2048, kInf})),
      {"where", {{"condition", q}, {"true_value", a}, {"false_value", f({9})}}, {}, {f({9, 2, 9, kNan})}},
      // Blocks of two: 0.5 and 1.5 round to even before the zero point 1 is added, and 10 saturates.
      scaled("quantize_linear", f({1, 3, -8, 40}), f({2, 4}), n(int4, {1, 0}), n(int4, {1, 3, -2, 7})),
      // 4100 / 1.5 = 2733.3, which float16 rounds to an even number.
      scaled("quantize_linear", floats(float16, {1}, {4100}), floats(float16, {1}, {1.5}), n(int32, {0}),
             n(int32, {2734})),
      scaled("dequantize_linear", n(uint4, {0, 15, 3, 4}), f({0.5, 2}), n(uint4, {8, 1}), f({-4, 3.5, 4, 6})),
  });
}

TEST_CASE("WebNN's activations") {
  const Tensor x = f({-4, -1, 1, 4});
  check_all({
      unary("clamp", x, f({-2, -1, 1, 4}), bounds("m_signed_integer: -2", "m_floating_point: inf")),
      unary("clamp", n(int8, {-1, 127}), n(int8, {3, 127}), bounds("m_floating_point: 3.9", "m_unsigned_integer: 300")),
      unary("elu", f({-kInf, 2}), f({-3, 2}), "m_alpha: 3"),
      unary("hard_sigmoid", x, f({0, 0.25, 0.75, 1}), "m_alpha: 0.25 m_beta: 0.5"),
      unary("hard_swish", f({-1.5, 1.5, 4}), f({-0.375, 1.125, 4})),
      unary("leaky_relu", x, f({-2, -0.5, 1, 4}), "m_alpha: 0.5"),
      unary("linear", x, f({-7, -1, 3, 9}), "m_alpha: 2 m_beta: 1"),
      {"prelu", {{"input", f({-2})}, {"slope", x}}, {}, {f({8, 2, -2, -8})}},
      {"prelu", {{"input", n(int8, {-3, 100})}, {"slope", n(int8, {5})}}, {}, {n(int8, {-15, 100})}},
      unary("relu", n(int64, {-5, INT64_MAX}), n(int64, {0, INT64_MAX})),
      unary("sigmoid", f({0, 1}), f({0.5, 0.7310585786})),
      unary("softmax", f({2, 2}, {500, 0, 500, -kInf}), f({2, 2}, {0.5, 1, 0.5, 0}), "m_axis: 0"),
      unary("softplus", f({0, 1000}), f({0.6931471806, 1000})),
      unary("softsign", x, f({-0.8, -0.5, 0.5, 0.8})),
      unary("tanh", f({1}), f({0.7615941560})),
  });
}

TEST_CASE("WebNN's movements") {
  const Tensor x = counting({2, 3});
  const Tensor v = counting({3});
  const Tensor two = integers(int32, {1, 3}, {1, -2, 9});
  const Tensor points = integers(int64, {2, 2}, {0, -1, 1, 0});
  check_all({
      {"concat", {{"input", v}, {"input", f({9})}}, {}, {f({1, 2, 3, 9})}},
      unary("expand", f({2, 1}, {1, 2}), f({2, 2}, {1, 1, 2, 2})),
      unary("pad", v, f({7, 1, 2, 3}), padding({1}, {0}, "constant", wrapped("value", "m_floating_point: 7"))),
      unary("pad", v, f({1, 1, 2, 3, 3, 3}), padding({1}, {2}, "edge")),
      unary("pad", v, f({2, 1, 2, 3, 2, 1}), padding({1}, {2}, "reflection")),
      unary("reshape", x, counting({6, 1})),
      unary("reverse", x, f({2, 3}, {3, 2, 1, 6, 5, 4}), list("axes", {1})),
      unary("reverse", x, x),
      unary("slice", counting({7}), f({2, 4, 6}), range(1, 5, 2)),
      {"split", {{"input", x}}, "m_axis: 1", {f({2, 1}, {1, 4}), f({2, 2}, {2, 3, 5, 6})}},
      unary("tile", integers(uint4, {2, 1}, {1, 15}), integers(uint4, {4, 2}, {1, 1, 15, 15, 1, 1, 15, 15}),
            list("repetitions", {2, 2})),
      unary("transpose", x, f({3, 2}, {1, 4, 2, 5, 3, 6}), list("permutation", {1, 0})),
      unary("triangular", x, f({2, 3}, {0, 2, 3, 0, 0, 6}), "m_upper: true m_diagonal: 1"),
      unary("triangular", x, f({2, 3}, {0, 0, 0, 4, 0, 0}), "m_diagonal: -1"),
      {"gather", {{"input", v}, {"indices", n(int32, {-1, -9, 9})}}, {}, {f({3, 1, 3})}},
      {"gather_elements", {{"input", x}, {"indices", two}}, {}, {f({1, 3}, {4, 2, 6})}},
      {"gather_nd", {{"input", x}, {"indices", points}}, {}, {f({3, 4})}},
      {"scatter_elements",
       {{"input", x}, {"indices", two}, {"updates", f({1, 3}, {7, 8, 9})}},
       {},
       {f({2, 3}, {1, 8, 3, 7, 5, 9})}},
      {"scatter_nd", {{"input", x}, {"indices", points}, {"updates", f({7, 8})}}, {}, {f({2, 3}, {1, 2, 7, 8, 5, 6})}},
  });
}

TEST_CASE("WebNN's reductions, normalizations and products") {
  const Tensor x = f({2, 2}, {3, -4, 5, 12});
  const Tensor whole = integers(int32, {2, 2}, {3, -4, 5, 12});
  const std::string rows = list("axes", {1});
  check_all({
      unary("arg_min_max.kMax", f({1, 7, 7}), integers(int64, {}, {1})),
      unary("arg_min_max.kMin", x, integers(int32, {2, 1}, {1, 0}), "m_axis: 1 m_keep_dimensions: true"),
      unary("cumulative_sum", counting({3}), f({5, 3, 0}), "m_exclusive: true m_reversed: true"),
      unary("reduce.kL1", x, f({7, 17}), rows),
      unary("reduce.kL1", whole, integers(int32, {2, 2}, {3, 4, 5, 12})),
      unary("reduce.kL2", x, f({5, 13}), rows),
      unary("reduce.kLogSum", f({1, 2}, {0.5, 1.5}), f({0.6931471806}), rows),
      unary("reduce.kLogSumExp", f({1, 2}, {0, 0}), f({0.6931471806}), rows),
      unary("reduce.kMax", whole, n(int32, {3, 12}), rows),
      unary("reduce.kMean", x, f({-0.5, 8.5}), rows),
      unary("reduce.kMin", x, f({2, 1}, {-4, 5}), rows + "m_keep_dimensions: true"),
      unary("reduce.kProduct", whole, n(int32, {-12, 60}), rows),
      unary("reduce.kSum", x, f({}, {16}), list("axes", {1, 0})),
      unary("reduce.kSumSquare", whole, n(int32, {25, 169}), rows),
      // (x - mean) / sqrt(variance + 1) + bias, by rows.
      {"batch_normalization",
       {{"input", x}, {"mean", f({1, 0})}, {"variance", f({3, 15})}, {"bias", f({0, 10})}},
       "m_epsilon: 1",
       {f({2, 2}, {1, -2.5, 11.25, 13})}},
      // The mean is 2 and the variance 1. The scale's axes are the input's in reverse.
      {"layer_normalization",
       {{"input", f({2, 2}, {1, 3, 3, 1})}, {"scale", counting({2, 2})}},
       list("axes", {1, 0}),
       {f({2, 2}, {-1, 3, 2, -4})}},
      unary("instance_normalization", f({1, 1, 2, 2}, {0, 8, 4, 2}), f({1, 1, 2, 2}, {-1, 1, 1, -1})),
      {"matmul", {{"a", counting({2, 1, 2})}, {"b", x}}, {}, {f({2, 1, 2}, {13, 20, 29, 36})}},
      // [1 2] x' = [-5 29], which is doubled; then 3 * 10 is added.
      {"gemm",
       {{"a", counting({2, 1})}, {"b", x}, {"c", f({}, {10})}},
       "m_a_transpose: true m_b_transpose: true m_alpha: 2 m_beta: 3",
       {f({1, 2}, {20, 88})}},
      {"gemm", {{"a", counting({1, 2})}, {"b", x}}, "m_alpha: 1", {f({1, 2}, {13, 20})}},
  });
}

TEST_CASE("WebNN's images") {
  const Tensor x = counting({1, 1, 5, 1});
  const std::string width = list("axes", {2, 1});
  check_all({
      // x[2p - 1] + 10 x[2p + 1]
      conv("kDirect", x, row({1, 10}), 1, window(2, 2, 1, 1), row({20, 42, 4})),
      // Depthwise: channel 0 is 1 * 1 + 3 * 3, and channel 1 is 2 * 2 + 4 * 4.
      conv("kDirect", counting({1, 1, 2, 2}), counting({1, 1, 2, 2}), 2, window(), f({1, 1, 1, 2}, {10, 20})),
      // One element of padding is cut from 1 10 2 20, and one of output padding is added.
      conv("kTransposed", row({1, 2}), row({1, 10}), 1, window(2, 1, 1), row({10, 2, 20, 0})),
      // Output channel 2g + o is x[g] * filter[o, g].
      conv("kTransposed", f({1, 1, 1, 2}, {1, 10}), counting({2, 1, 1, 2}), 2, window(),
           f({1, 1, 1, 4}, {1, 3, 20, 40})),
      pool("kAveragePool2d", x, 2, window(2, 1, 1), row({1, 2.5, 4.5})),
      pool("kMaxPool2d", x, 2, window(2), row({2, 4})),
      pool("kMaxPool2d", x, 2, window(2), row({2, 4, 5})),
      pool("kL2Pool2d", row({3, 4, -2}), 2, window(2), row({5, 2})),
      // The samples lie at -0.25, 0.25, 0.75 and 1.25; then at 0.5 and 2.5, which are ties.
      unary("resample2d", row({0, 8}), row({0, 2, 6, 8}), width + "m_mode: 1"),
      unary("resample2d", integers(uint8, {1, 1, 2, 1}, {0, 2}), integers(uint8, {1, 1, 4, 1}, {0, 0, 2, 2}),
            width + "m_mode: 1"),
      unary("resample2d", row({1, 2, 3, 4}), row({1, 3}), width + "m_scales { values: [{value: 0.7}, {value: 1}] }"),
  });
  const Tensor planes = counting({1, 2, 1, 2});
  check_all(
      {
          conv("kDirect", planes, f({2, 1, 1, 2}, {1, 10, 100, 1000}), 2, window(), f({1, 2, 1, 1}, {21, 4300})),
          conv("kTransposed", planes, f({2, 1, 1, 1}, {1, 10}), 1, window(), f({1, 1, 1, 2}, {31, 42})),
          pool("kMaxPool2d", planes, 2, window(), f({1, 2, 1, 1}, {2, 4})),
          unary("instance_normalization", planes, f({1, 2, 1, 2}, {-1, 1, -1, 1})),
      },
      ImageLayout::nchw);
}

TEST_CASE("what WebNN leaves undefined is unpredictable") {
  const Tensor most = n(int32, {INT32_MAX, 1});
  check_refusals(Verdict::unpredictable,
                 {
                     {binary("kAdd", most, most, most), "int32"},
                     {unary("reduce.kSum", most, integers(int32, {}, {0}), list("axes", {0})), "int32"},
                     {function("kCast", f({-1}), n(uint8, {0})), "uint8"},
                     {scaled("quantize_linear", f({0}), f({0}), n(int8, {0}), n(int8, {0})), "input / scale"},
                     {pool("kAveragePool2d", row({1}), 1, window(1, 1, 1), row({0, 1})), "window"},
                 });
}

TEST_CASE("a WebNN operation that breaks a rule is invalid") {
  const Tensor v = counting({3});
  const Tensor m = counting({2, 3});
  const Tensor i = n(int32, {0, 1, 2});
  const Tensor x = row({1, 2, 3});
  const Tensor pixel = counting({1, 1, 1, 2});
  const std::string images = list("axes", {1, 2});
  check_refusals(
      Verdict::invalid,
      {
          {unary("gelu", i, i), "input has type int32, expected one of float32, float16"},
          {unary("gelu", v, m), "[2, 3]"},
          {binary("kAdd", v, i, v), "rhs has type int32, expected float32"},
          {unary("clamp", v, v, bounds("m_floating_point: nan", "m_floating_point: 1")), "min_value is NaN"},
          {unary("clamp", v, v, bounds("m_signed_integer: 2", "m_floating_point: 1")), "at most max_value"},
          {unary("elu", v, v, "m_alpha: inf"), "finite"},
          {unary("linear", v, v, "m_beta: nan"), "beta is NaN"},
          {unary("softmax", v, v, "m_axis: 1"), "below the rank"},
          {scaled("quantize_linear", v, f({1, 1}), n(int8, {0, 0}), n(int8, {0, 0, 0})), "divide"},
          {scaled("dequantize_linear", i, f({}, {1}), i, v), "expected rank 1"},
          {scaled("dequantize_linear", i, f({1}), i, v), "zero_point has shape [3], expected [1]"},
          {unary("expand", m, v), "broadcasts"},
          {unary("pad", v, counting({6}), padding({3}, {0}, "reflection")), "shorter"},
          {unary("pad", v, v, padding({UINT32_MAX}, {1}, "edge")), "expected [4294967299]"},
          {unary("slice", v, v, range(1, 3, 1)), "at most 3"},
          {unary("slice", v, v, range(0, 3, 0)), "positive"},
          {unary("slice", m, m, range(0, 2, 1)), "1 ranges"},
          {{"split", {{"input", m}}, "m_axis: 1", {v}}, "rank 2"},
          {unary("tile", v, v, list("repetitions", {0})), "positive"},
          {unary("tile", v, v, list("repetitions", {1, 1})), "one for each axis"},
          {unary("tile", v, v, list("repetitions", {UINT32_MAX})), "expected [12884901885]"},
          {unary("transpose", m, m, list("permutation", {0, 0})), "twice"},
          {unary("triangular", v, v), "rank 2"},
          {{"gather", {{"input", v}, {"indices", v}}, {}, {v}}, "indices has type float32"},
          {{"gather_elements", {{"input", m}, {"indices", integers(int32, {1, 1}, {0})}}, {}, {v}}, "expected [1, 3]"},
          {{"gather_nd", {{"input", m}, {"indices", i}}, {}, {v}}, "last dimension"},
          {unary("arg_min_max.kMin", v, integers(uint32, {}, {0})), "int32 or int64"},
          {unary("reduce.kSum", v, v, list("axes", {1})), "below the rank"},
          {{"matmul", {{"a", m}, {"b", v}}, {}, {v}}, "rank 2"},
          {{"gemm", {{"a", m}, {"b", m}, {"c", v}}, "m_b_transpose: true", {counting({2, 2})}}, "[3]"},
          {conv("kDirect", x, x, 0, window(), x), "groups is 0"},
          {conv("kDirect", x, pixel, 1, window(), x), "input channels"},
          {conv("kDirect", x, x, 1, window(0), x), "stride 0"},
          {conv("kDirect", x, x, 1, window(1, UINT32_MAX), x), "span"},
          {conv("kTransposed", x, pixel, 1, window(), x), "input channels"},
          {conv("kTransposed", x, x, 1, window(), x), "output padding"},
          {pool("kMaxPool2d", x, 2, window(), x), "expected [1, 1, 2, 1]"},
          {unary("resample2d", x, x, images + "m_scales { values: [{value: 1}, {value: nan}] }"), "positive"},
          {unary("resample2d", x, x, images + "m_scales { values: [{value: 1}, {value: 2}] }"), "expected 6"},
      });
}

}  // namespace qref::test::webnn
