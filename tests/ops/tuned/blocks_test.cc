// The twins of products with weights in blocks, and the planning that keeps such weights packed.
#include "ops/blocks.h"

#include "ops/indexing.h"
#include "ops/products.h"
#include "ops/quantize.h"
#include "recipes/rearrange.h"
#include "support/catch.h"
#include "trial.h"

namespace qref::test {
namespace {

TEST_CASE("block products equal the plain kernel", "[tuned]") {
  const bool quantizes = GENERATE(false, true);
  const auto ran = trials(80, [&](Trial& t) {
    const ElementType type = t.pick({float32, float32, float16, bfloat16});
    const int bits = t.pick({2, 4, 8});
    const Dim block = t.pick({16, 32, 128, 512});
    const Dim depth = t.between(1, 3 * block);
    const Dim columns = t.between(1, 80);
    const Dim blocks = ops::block_count(depth, block);
    const ops::BlockProduct product{bits, block, quantizes ? std::min<Dim>(block, 256) : block};
    Values a{t.input(t.some_floats(type, {t.one_in(16) ? 260 : t.pick({1, 1, 2, 4, 7, 8}), depth}, 4,
                                   !quantizes && t.one_in(4))),
             {}};
    if (quantizes) a = emit_all(ops::QuantizeBlocks{product.span}, {a[0]});
    const Value codes = t.either(t.some_integers(uint8, {columns, blocks, block * bits / 8}));
    const Value scales = t.either(t.some_floats(type, {columns, blocks}, 0.1, t.one_in(4)));
    const Value zeros = t.one_in(2) ? Value() : t.either(t.some_integers(uint8, {columns, (blocks * bits + 7) / 8}));
    const Value bias = t.one_in(2) ? Value() : t.either(t.some_floats(type, {columns}, 1));
    return Values{emit(product, {a[0], codes, scales, zeros, bias, a[1], {}})};
  });
  for (const std::string& steps : ran) CHECK_THAT(steps, Catch::EndsWith("BlockProduct"));
}

TEST_CASE("a product of 4-bit codes holds the largest sums that a span can have", "[tuned]") {
  const auto ran = trials(40, [](Trial& t) {
    const Dim span = t.pick({16, 32, 64, 256});
    const Dim block = span * t.between(1, 2);
    const Dim rows = t.between(1, 5);
    const Dim extreme = t.pick({-128, 127});
    const Value a = t.input(t.some_integers(int8, {rows, 2 * block}, extreme, extreme));
    const Value codes = t.constant(t.some_integers(uint8, {33, 2, block / 2}, t.pick({0, 255}), 255));
    const Value zeros = t.one_in(2) ? Value() : t.constant(t.some_integers(uint8, {33, 1}));
    const Value scales = t.constant(t.some_floats(float32, {33, 2}, 0.1));
    const Value a_scales = t.input(t.some_floats(float32, {rows, 2 * block / span}, 1));
    return Values{emit(ops::BlockProduct{4, block, span}, {a, codes, scales, zeros, {}, a_scales, {}})};
  });
  CHECK(ran.count("BlockProduct") == 40);
}

TEST_CASE("QuantizeBlocks equals the plain kernel, at ties and in its verdicts", "[tuned]") {
  const auto ran = trials(200, [](Trial& t) {
    const Shape shape{t.between(1, 3), t.between(1, 100)};
    std::vector<double> values = floats_of(t.some_floats(float32, shape, t.pick({4.0, 4.0, 1e-37, 0.0}), t.one_in(8)));
    if (t.one_in(2)) {  // With 127 in a block, a half is a tie.
      for (double& x : values)
        x = t.one_in(4) ? 127 : static_cast<double>(t.between(-252, 252)) / 2 * t.pick({1.0, 1 - 0x1p-24});
    }
    const ops::QuantizeBlocks op{t.pick({5, 16, 32, 128}), t.pick({Rounding::half_even, Rounding::half_away})};
    return emit_all(op, {t.input(floats(float32, shape, values))});
  });
  CHECK(ran.count("QuantizeBlocks") > 150);
  CHECK(ran.count("unpredictable") > 5);
}

TEST_CASE("products of MX blocks equal the plain kernel", "[tuned]") {
  const auto ran = trials(60, [&](Trial& t) {
    const Dim blocks = t.between(1, 3);
    const Dim rows = t.pick({1, 1, 2, 7});
    const Dim columns = t.between(1, 80);
    const ElementType element = t.pick({float4e2m1, float6e2m3, float6e3m2, float8e4m3fn, float8e5m2, mxint8});
    const Value a = t.input(t.some_floats(float32, {rows, 32 * blocks}, 4, t.one_in(4)));
    const Value a_scales = t.one_in(2) ? Value() : t.input(t.some_floats(float32, {rows, blocks}, 8));
    const Value codes = t.either(t.some_floats(element, {columns, blocks, 32}, 4, t.one_in(4)));
    const Value scales = t.either(t.some_floats(t.pick({float32, bfloat16}), {columns, blocks}, 0.1, t.one_in(4)));
    return Values{emit(ops::BlockProduct{8, 32, 32}, {a, codes, scales, {}, {}, a_scales, {}})};
  });
  CHECK(ran.count("BlockProduct") == 60);
}

// Weights in blocks along `axis`, and the same by way of a scale and zero point for each element.
struct Weights {
  Value packed;
  Value expanded;
};

Weights some_weights(Trial& t, const Shape& shape, Dim axis, ElementType real) {
  const ElementType type = t.pick({int4, uint4, int8, uint8, int2});
  const Dim block = t.pick({5, 32, 48});
  Shape blocks = shape;
  blocks[axis] = ops::block_count(shape[axis], block);
  const Value codes = t.either(t.some_integers(type, shape));
  const Value scales =
      t.constant(t.some_floats(t.one_in(2) ? real : float32, blocks, t.pick({0.1, 0.1, 1e-5, 4e3}), t.one_in(4)));
  const Value zeros = t.one_in(2) ? Value() : t.constant(t.some_integers(type, blocks));
  const auto repeated = [&](Value x) { return x ? repeat_blocks(x, axis, block, shape[axis]) : x; };
  return {emit(ops::DequantizeBlocks{axis, block, real}, {codes, scales, zeros}),
          emit(ops::Dequantize{.type = real}, {codes, repeated(scales), repeated(zeros)})};
}

// Invalid unless the two are equal, or are both NaN.
void require_same(Value a, Value b) {
  const Value both_nan =
      binary(ops::Binary::bitwise_and, compare(ops::Compare::not_equal, a, a), compare(ops::Compare::not_equal, b, b));
  const Value same = binary(ops::Binary::bitwise_or, compare(ops::Compare::equal, a, b), both_nan);
  check_range(cast(same, int8), "agreement", 1, 1, Verdict::invalid);
}

TEST_CASE("a MatMul reads blocks of codes itself, and gives the bits of the expanded weights", "[tuned]") {
  const bool transposed = GENERATE(false, true);
  const auto ran = trials(60, [&](Trial& t) {
    const Dim depth = t.between(1, 100);
    const Dim columns = t.one_in(10) ? 1400 : t.between(2, 250);
    const ElementType real = t.pick({float32, float16, bfloat16});
    const Weights w =
        transposed ? some_weights(t, {columns, depth}, 1, real) : some_weights(t, {depth, columns}, 0, real);
    const Value a = t.input(
        t.some_floats(real, {t.between(1, 2), columns < 250 && t.one_in(16) ? 131 : t.between(1, 5), depth}, 4));
    const Value bias = t.one_in(2) ? Value() : t.constant(t.some_floats(real, {columns}, 1));
    const auto times = [&](Value b) {
      return emit(ops::MatMul{real}, {a, transposed ? transpose(b, {1, 0}) : b, bias, {}, {}});
    };
    const Value y = times(w.packed);
    require_same(y, times(w.expanded));
    return Values{y};
  });
  for (const std::string& steps : ran) CHECK_THAT(steps, Catch::Contains("DequantizedProduct"));
}

TEST_CASE("a Gather takes rows of codes before they are dequantized", "[tuned]") {
  const auto ran = trials(20, [&](Trial& t) {
    const Weights w = some_weights(t, {9, t.between(1, 100)}, 1, t.pick({float32, float16}));
    const Value indices = t.input(t.some_integers(int64, t.pick({Shape{}, Shape{3}, Shape{2, 2}}), 0, 8));
    const Value y = emit(ops::Gather{}, {w.packed, indices});
    require_same(y, emit(ops::Gather{}, {w.expanded, indices}));
    return Values{y};
  });
  for (const std::string& steps : ran) CHECK_THAT(steps, Catch::Contains("Gather Gather (DequantizeBlocks)"));
}

TEST_CASE("a Gather of rows that share their scales comes after they are dequantized", "[tuned]") {
  const auto ran = trials(10, [&](Trial& t) {
    const Weights w = some_weights(t, {t.between(200, 300), 9}, 0, float32);
    const Value indices = t.input(t.some_integers(int64, {3}, 0, 1));  // The scales have these rows too.
    const Value y = emit(ops::Gather{}, {w.packed, indices});
    require_same(y, emit(ops::Gather{}, {w.expanded, indices}));
    return Values{y};
  });
  for (const std::string& steps : ran) CHECK_THAT(steps, Catch::Contains("Gather"));
}

}  // namespace
}  // namespace qref::test
