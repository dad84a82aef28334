#include "loaders/nnapi/loader.h"

#include <functional>

#include "loaders/nnapi/seeded_bytes.h"
#include "models.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test {
namespace {

using nnapi::Lifetime;
using nnapi::Subgraph;

std::string tile_text() { return contents_of(testdata("tile.nnapi.textproto")); }

TEST_CASE("The NNAPI tile example runs", "[protobuf]") {
  // The addend's bytes are 1 2 3 4, and all scales are equal, so the sums are 11 22 / 33 44.
  const Tensor x = integers(uint8, {2, 2}, {10, 20, 30, 40});
  const Tensor y = run_model(tile_text(), {{"input0", x}, {"input1", integers(int32, {2}, {1, 2})}}).at(0);
  CHECK(y.shape() == Shape{2, 4});
  CHECK(integers_of(y) == Dims{11, 22, 11, 22, 33, 44, 33, 44});
}

TEST_CASE("Seeded bytes are those of libc++") {
  const auto words = [](std::uint32_t seed, Dim count) {
    const std::vector<std::uint8_t> bytes = nnapi::seeded_bytes(seed, 4 * count);
    return integers_of(unpack(uint32, {count}, std::string(bytes.begin(), bytes.end())));
  };
  // From x = 1 the engine gives 48271 and 182605794. Less 1, their low halves are 0xBC8E and 0x57E1.
  for (const std::uint32_t seed : {0U, 1U, 2147483647U}) CHECK(words(seed, 1) == Dims{0xBC8E57E1});
  CHECK(nnapi::seeded_bytes(1, 3) == std::vector<std::uint8_t>{0xE1, 0x57, 0x8E});
  // 247665088 * 48271 mod (2^31 - 1) is 2^31 - 2, which is in the rejected range. So the stream is that seed's.
  CHECK(words(247665088, 2) == words(2147483646, 2));
}

TEST_CASE("An NNAPI input's data is its default, if it fits", "[protobuf]") {
  const std::string seeded =
      replaced(tile_text(), "lifetime: SUBGRAPH_INPUT", "lifetime: SUBGRAPH_INPUT data { random_seed: 1 }");
  const Bindings once{{"input1", integers(int32, {2}, {1, 1})}};
  CHECK(integers_of(run_model(seeded, once).at(0)) == Dims{0xE1 + 1, 0x57 + 2, 0x8E + 3, 0xBC + 4});
  const Result<Model> large = Model::parse(
      replaced(replaced(seeded, "dimension: 2 ", "dimension: [16384, 2] "), "{ dimension: 2 }", "{ dimension: 3 }"));
  REQUIRE(large.ok());
  CHECK(!large->inputs()[0].has_default);
}

TEST_CASE("A fault in an NNAPI text names its line", "[protobuf]") {
  const auto refused = [](std::string_view from, std::string_view to, const std::vector<std::string>& phrases) {
    check_failure(Model::parse(replaced(tile_text(), from, to), {}, "m").status(), Verdict::invalid, phrases);
  };
  refused("type: TILE", "type: TIEL", {"m:25:", "TIEL"});
  refused("type: TILE", "type: 106", {"m:25:", "106 is no operation type"});
  refused("type: TENSOR_INT32", "type: TENSOR_FLOAT32",
          {"m:25:", "operation 1 (TILE)",
           "multiples (input 1: operand 4, line 20) is TENSOR_FLOAT32, expected TENSOR_INT32"});
  refused("scale: 0.5", "scale: -1", {"m:5:", "operand 0", "has scale -1"});
  refused("data { scalar: 0 }", "data { empty {} }", {"has 0 bytes of data, expected 4"});
  refused("lifetime: CONSTANT_COPY", "lifetime: SUBGRAPH_LIFETIME", {"go only with each other"});
}

TEST_CASE("NNAPI's rules for operands and graphs") {
  const std::vector<std::pair<std::function<void(Subgraph&)>, std::string>> faults{
      {[](Subgraph& g) { g.operands[0].type = static_cast<nnapi::OperandType>(16); }, "16 is no operand type"},
      {[](Subgraph& g) { g.operands[0].lifetime = static_cast<Lifetime>(-1); }, "-1 is no lifetime"},
      {[](Subgraph& g) { g.operands[0].zero_point = 256; }, "expected one in [0, 255]"},
      {[](Subgraph& g) { g.operands[0].scale = 0; }, "has scale 0"},
      {[](Subgraph& g) {
         g.operands[0].dimensions = {1, 1, 1, 1, 2};
       },
       "has rank 5, expected at most 4"},
      {[](Subgraph& g) { g.operands[0] = per_channel({2}, {}, {1}, 0).operand; }, "1 channel scales, expected 2"},
      {[](Subgraph& g) { g.operands[0] = per_channel({1}, {}, {0}, 0).operand; }, "a channel scale of 0"},
      {[](Subgraph& g) { g.operands[0] = per_channel({1}, {}, {1}, 1).operand; }, "channel_dim 1, but rank 1"},
      {[](Subgraph& g) { g.operands[0] = f32({2}).operand; }, "is TENSOR_QUANT8_ASYMM, expected TENSOR_FLOAT32"},
      {[](Subgraph& g) { g.operands[1].dimensions = {0}; }, "must declare its rank and every extent"},
      {[](Subgraph& g) { g.operands[1].lifetime = Lifetime::NO_VALUE; }, "b (input 1: operand 1) may not be omitted"},
      {[](Subgraph& g) { g.operands[1].lifetime = Lifetime::TEMPORARY_VARIABLE; }, "never written"},
      {[](Subgraph& g) { g.operands[2].dimensions = {1}; }, "is a scalar, but has dimensions"},
      {[](Subgraph& g) { g.operands[2].scale = 1; }, "has scale 1, expected 0"},
      {[](Subgraph& g) { g.operands[2].zero_point = 1; }, "has zero point 1, expected 0"},
      {[](Subgraph& g) { g.operands[3].dimensions = {3}; }, "the result has shape [2], but y (output 0: operand 3)"},
      {[](Subgraph& g) { g.operands.emplace_back(); }, "a temporary that no operation writes"},
      {[](Subgraph& g) { g.input_indexes = {}; }, "is not in input_indexes"},
      {[](Subgraph& g) {
         g.input_indexes = {0, 0};
       },
       "in input_indexes twice"},
      {[](Subgraph& g) { g.output_indexes = {0}; }, "is SUBGRAPH_INPUT, expected SUBGRAPH_OUTPUT"},
      {[](Subgraph& g) { g.output_indexes = {4}; }, "names operand 4, but there are only 4"},
      {[](Subgraph& g) { g.operations[0].inputs[1] = 9; }, "input 1 is operand 9"},
      {[](Subgraph& g) { g.operations[0].inputs[1] = 3; }, "cycle"},
      {[](Subgraph& g) { g.operations[0].inputs.pop_back(); }, "it has 2 inputs and 1 outputs, expected 3 and 1"},
      {[](Subgraph& g) { g.operations.clear(); }, "has no operations"},
  };
  for (const auto& [spoil, phrase] : faults) {
    nnapi::Model model{.main = one_operation(ADD, {u8({2}), u8({2}).constant(), 0}, {u8({2})})};
    spoil(model.main);
    check_failure(nnapi::load(model).status(), Verdict::invalid, {phrase});
  }
}

TEST_CASE("An NNAPI run may omit an input, or decide its rank") {
  const Arg x = f32({1, 2}, {3, 4});
  const nnapi::Model transposes{.main = one_operation(TRANSPOSE, {x.shapeless(), i32({2})}, {x.shapeless()})};
  const auto result = try_nnapi(transposes, {x, i32({0})});
  REQUIRE(result.ok());
  CHECK(result->at(0).shape() == Shape{2, 1});
  check_failure(try_nnapi(transposes, {f32({0}), i32({2})}).status(), Verdict::invalid, {"may not be omitted"});
  check_failure(try_nnapi(transposes, {f32({1, 1, 1, 1, 1}), i32({0})}).status(), Verdict::invalid, {"has rank 5"});
}

TEST_CASE("An empty tensor flows only through the NNAPI operations that allow one") {
  const auto after_empty_slice = [](nnapi::OperationType type) {
    const Args inputs{f32({2, 3}), list({0, 0}), list({0, 3})};
    Subgraph graph = one_operation(SLICE, inputs, {f32({})});
    graph.operands.push_back(graph.operands[3]);
    graph.operands[3].lifetime = Lifetime::TEMPORARY_VARIABLE;
    graph.operations.insert(graph.operations.begin(), {.type = type, .inputs = {3}, .outputs = {4}});  // Out of order.
    graph.output_indexes = {4};
    return try_nnapi({.main = graph}, inputs);
  };
  const auto result = after_empty_slice(RELU);
  REQUIRE(result.ok());
  CHECK(result->at(0).shape() == Shape{0, 3});
  check_failure(after_empty_slice(EXP).status(), Verdict::invalid, {"takes no empty tensor"});
}

Arg subgraph(std::uint32_t index) {
  Arg reference = 0;
  reference.operand = {.type = SUBGRAPH, .lifetime = Lifetime::SUBGRAPH, .subgraph = index};
  return reference;
}

TEST_CASE("IF runs one of two subgraphs") {
  const Arg x = f32({1}, {-3});
  const auto inputs = [&](double condition) { return Args{b8({1}, {condition}), subgraph(0), subgraph(1), x}; };
  nnapi::Model model{one_operation(IF, inputs(0), {x}), {one_operation(ABS, {x}, {x}), one_operation(RELU, {x}, {x})}};
  const double condition = GENERATE(0, 1);
  const auto result = try_nnapi(model, inputs(condition));
  REQUIRE(result.ok());
  CHECK(floats_of(result->at(0)) == Numbers{3 * condition});

  const auto refused = [&](const Subgraph& branch, const std::string& phrase) {
    model.referenced[1] = branch;
    check_failure(nnapi::load(model).status(), Verdict::invalid, {phrase});
  };
  refused(one_operation(RELU, {f32({2})}, {x.shapeless()}), "but input 0 of else");
  refused(one_operation(CAST, {x}, {i32({1})}), "but output 0 of else");
  refused(one_operation(POW, {x, x}, {x}), "takes 2 inputs, but is given 1");
  refused(one_operation(TOPK_V2, {x, 1}, {x, i32({1})}), "has 2 outputs, expected 1");
  refused(one_operation(IF, {b8({2}), subgraph(0), subgraph(0), x}, {x}), "expected TENSOR_BOOL8 [1]");
  refused(one_operation(IF, {b8({1}), subgraph(0), subgraph(1), x}, {x}), "refers to itself");
  refused(one_operation(IF, {b8({1}), subgraph(0), subgraph(2), x}, {x}), "refers to subgraph 2");
}

TEST_CASE("WHILE runs until its condition fails, or the limit") {
  // while (x < y) x *= y
  const Arg v = f32({1});
  const auto inputs = [](double x) { return Args{subgraph(0), subgraph(1), f32({1}, {x}), f32({1}, {2})}; };
  const nnapi::Model model{one_operation(WHILE, inputs(0), {v}),
                           {one_operation(LESS, {v, v}, {b8({1})}), one_operation(MUL, {v, v, 0}, {v})}};
  for (const auto& [x, expected] : {std::pair{0.375, 3.0}, std::pair{5.0, 5.0}}) {
    const auto result = try_nnapi(model, inputs(x));
    REQUIRE(result.ok());
    CHECK(floats_of(result->at(0)) == Numbers{expected});
  }
  check_failure(try_nnapi(model, inputs(0), {.limits = {.loop_iterations = 50}}).status(), Verdict::unsupported,
                {"WHILE", "50"});
}

TEST_CASE("NNAPI subgraphs nest no deeper than the limit") {
  const Arg x = b8({1});
  nnapi::Model model{.referenced = {one_operation(LOGICAL_NOT, {x}, {x})}};
  for (std::uint32_t level = 0; level < 4; ++level) {
    model.main = one_operation(IF, {x.constant(), subgraph(level), subgraph(level), x}, {x});
    if (level < 3) model.referenced.push_back(model.main);
  }
  CHECK(nnapi::load(model, {.limits = {.nesting = 5}}).ok());  // The main subgraph counts.
  check_failure(nnapi::load(model, {.limits = {.nesting = 3}}).status(), Verdict::unsupported, {"limit of 3"});
}

}  // namespace
}  // namespace qref::test
