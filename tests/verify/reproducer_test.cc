#include "qref/reproducer.h"

#include <algorithm>

#include "qref/nnapi.h"
#include "support/catch.h"
#include "support/helpers.h"
#include "tensor/error.h"

namespace qref::test {
namespace {

using Names = std::vector<std::string>;

// The reproducer of the operation that gives `tensor`, on a device that is off by one there.
Result<CaseContents> reproduce(const Model& model, const std::vector<NamedTensor>& inputs, const std::string& tensor,
                               const std::string& arithmetic = {}) {
  const DiffOptions options{.run = {.arithmetic = arithmetic}, .explain = false};
  Interpreter interpreter = unwrap(Interpreter::create(model, options.run));
  for (const auto& [name, value] : inputs) unwrap(interpreter.set_input(name, value));
  unwrap(interpreter.keep(tensor));
  unwrap(interpreter.run());
  const Tensor right = unwrap(interpreter.tensor(tensor));
  std::vector<double> values = floats_of(right);
  values[0] += 1;
  const Tensor wrong = floats(right.type(), right.shape(), values);
  const DiffReport report = unwrap(diff(model, inputs, {{tensor, wrong}}, options));
  REQUIRE(report.first);
  return reproducer(model, report.first.value_or(Finding()), options.run);
}

CaseContents reproduced(const std::string& source, const std::vector<NamedTensor>& inputs, const std::string& tensor,
                        const std::string& arithmetic = {}) {
  const Model model = unwrap(Model::parse(source));
  const Result<CaseContents> contents = reproduce(model, inputs, tensor, arithmetic);
  INFO(contents.status().message());
  REQUIRE(contents.ok());
  CHECK(unwrap(Model::parse(contents->model.bytes)).format() == model.format());
  return *contents;
}

Names names_in(const std::vector<NamedTensor>& tensors) {
  Names names(tensors.size());
  std::ranges::transform(tensors, names.begin(), &NamedTensor::name);
  return names;
}

Names operations_in(const CaseContents& contents) {
  const Model model = unwrap(Model::parse(contents.model.bytes));
  Names types;
  for (const OperationSummary& operation : model.operations()) types.push_back(operation.info.type);
  return types;
}

// The first output of the case's model on the case's inputs.
std::vector<double> result_of(const CaseContents& contents) {
  Bindings inputs;
  for (const auto& [name, value] : contents.inputs) inputs[name] = value;
  const Tensor result = run_model(contents.model.bytes, inputs, contents.flags.empty() ? "" : contents.flags[1]).at(0);
  CHECK(identical(result, contents.outputs.at(0).value));
  return floats_of(result);
}

using Numbers = std::vector<double>;

TEST_CASE("an NNAPI operation keeps the constants that text can spell", "[reproducer]") {
  const std::string source = contents_of(testdata("tile.nnapi.textproto"));
  const std::vector<NamedTensor> inputs = {{"input0", integers(uint8, {2, 2}, {10, 20, 30, 40})},
                                           {"input1", integers(int32, {2}, {1, 2})}};
  const CaseContents add =
      reproduced(source, inputs, "operand3", "android-cpu,accumulator=wrap@0,accumulator=wrap@TILE");
  CHECK(operations_in(add) == Names{"ADD"});
  CHECK(names_in(add.inputs) == Names{"input0"});
  CHECK(add.flags == Names{"--arithmetic", "android-cpu,accumulator=wrap@ADD"});
  CHECK(result_of(add) == Numbers{11, 22, 33, 44});

  const CaseContents tile = reproduced(source, inputs, "output0");
  CHECK(integers_of(tile.inputs.at(0).value) == Dims{11, 22, 33, 44});
  CHECK(result_of(tile) == Numbers{11, 22, 11, 22, 33, 44, 33, 44});

  const std::string seeded =
      replaced(replaced(source, "scalar: 0x04030201", "random_seed: 7"), "main {", "is_relaxed: true main {");
  const std::string wider = replaced(seeded, "dimension: 2 }\n        scale: 0.5\n        lifetime: CONSTANT_COPY",
                                     "dimension: 1 }\n        scale: 0.5\n        lifetime: CONSTANT_COPY");
  const std::string written = reproduced(wider, inputs, "operand3").model.bytes;
  CHECK(written.find("random_seed: 7") != std::string::npos);
  CHECK(written.find("is_relaxed: true") != std::string::npos);
}

TEST_CASE("a driver's weights become inputs, and its subgraphs come along", "[reproducer]") {
  using enum nnapi::Lifetime;
  using Type = nnapi::OperandType;
  const auto bytes = [](nnapi::Lifetime lifetime, std::uint32_t count, const std::vector<std::uint8_t>& data = {}) {
    return nnapi::Operand{Type::TENSOR_QUANT8_ASYMM, {count}, 1, 0, lifetime, data};
  };
  const auto maximum_with = [&](const std::vector<std::uint8_t>& data) {
    return nnapi::Subgraph{
        {bytes(SUBGRAPH_INPUT, 3), bytes(CONSTANT_COPY, data.size(), data), bytes(SUBGRAPH_OUTPUT, 3)},
        {{nnapi::OperationType::MAXIMUM, {0, 1}, {2}}},
        {0},
        {2}};
  };
  const std::vector<NamedTensor> inputs = {{"input0", integers(uint8, {3}, {1, 5, 9})}};
  const CaseContents weights = unwrap(reproduce(unwrap(nnapi::load({maximum_with({7, 2, 3})})), inputs, "output0"));
  CHECK(names_in(weights.inputs) == Names{"input0", "input1"});
  CHECK(result_of(weights) == Numbers{7, 5, 9});

  const nnapi::Operand branch{.type = Type::SUBGRAPH, .lifetime = SUBGRAPH, .subgraph = 1};
  nnapi::Model model{{{{Type::TENSOR_BOOL8, {1}, 0, 0, CONSTANT_COPY, {1}},
                       branch,
                       bytes(SUBGRAPH_INPUT, 3),
                       bytes(SUBGRAPH_OUTPUT, 3)},
                      {{nnapi::OperationType::IF, {0, 1, 1, 2}, {3}}},
                      {2},
                      {3}},
                     {maximum_with({7, 2, 3}), maximum_with({6})}};
  const CaseContents branching = unwrap(reproduce(unwrap(nnapi::load(model)), inputs, "output0"));
  CHECK(names_in(branching.inputs) == Names{"input0"});
  CHECK(result_of(branching) == Numbers{6, 6, 9});

  model.main.operands[1].subgraph = 0;
  check_failure(reproduce(unwrap(nnapi::load(model)), inputs, "output0").status(), Verdict::unsupported,
                {"operation 0 (IF)", "a constant of 3 bytes"});
}

TEST_CASE("an ONNX node keeps its attributes, initializers, subgraphs and functions", "[reproducer]") {
  const CaseContents rnn = reproduced(contents_of(testdata("rnn.onnx.textproto")), {}, "Y_h");
  CHECK(rnn.inputs.empty());
  CHECK(names_in(rnn.outputs) == Names{"Y", "Y_h"});

  const std::string source = R"(ir_version: 10 opset_import { version: 18 } opset_import { domain: "own" version: 1 }
    functions { domain: "own" name: "Leak" input: "a" output: "b" attribute: "slope" opset_import { version: 18 }
      node { op_type: "LeakyRelu" input: "a" output: "b" attribute { name: "alpha" type: FLOAT ref_attr_name: "slope" } } }
    graph {
      input { name: "x" type { tensor_type { elem_type: 1 } } }
      initializer { name: "yes" data_type: 9 int32_data: 1 }
      node { op_type: "Leak" domain: "own" input: "x" output: "../n" attribute { name: "slope" type: FLOAT f: 0.5 } }
      node { op_type: "If" input: "yes" output: "y"
        attribute { name: "then_branch" type: GRAPH g { output { name: "t" }
          node { op_type: "Leak" domain: "own" input: "../n" output: "t" attribute { name: "slope" type: FLOAT f: 0.25 } } } }
        attribute { name: "else_branch" type: GRAPH g { output { name: "e" }
          node { op_type: "Constant" output: "e" attribute { name: "value_floats" type: FLOATS floats: [1, 2] } } } } }
      output { name: "y" } })";
  const std::vector<NamedTensor> inputs = {{"x", floats(float32, {2}, {-8, 3})}};
  const CaseContents inlined = reproduced(source, inputs, "../n");
  CHECK(operations_in(inlined) == Names{"LeakyRelu"});
  CHECK(result_of(inlined) == Numbers{-4, 3});
  const CaseContents branching = reproduced(source, inputs, "y");
  CHECK(operations_in(branching) == Names{"If"});
  CHECK(names_in(branching.inputs) == Names{"../n"});
  CHECK(result_of(branching) == Numbers{-1, 3});
}

TEST_CASE("a QDQ group that runs as one operation is taken whole", "[reproducer]") {
  const std::string source = R"(ir_version: 10 opset_import { version: 13 } graph {
      input { name: "x" type { tensor_type { elem_type: 2 } } }
      initializer { name: "s" data_type: 1 float_data: 0.5 } initializer { name: "w" data_type: 2 int32_data: 6 }
      node { op_type: "Identity" input: "x" output: "q" }
      node { op_type: "DequantizeLinear" input: ["q", "s"] output: "a" }
      node { op_type: "DequantizeLinear" input: ["w", "s"] output: "b" }
      node { op_type: "Mul" input: ["a", "b"] output: "c" }
      node { op_type: "QuantizeLinear" input: ["c", "s"] output: "y" }
      output { name: "y" } })";
  const CaseContents group = reproduced(source, {{"x", integers(uint8, {2}, {1, 4})}}, "y", "qdq=integer@3");
  CHECK(operations_in(group) == Names{"DequantizeLinear", "DequantizeLinear", "Mul", "QuantizeLinear"});
  CHECK(names_in(group.inputs) == Names{"q"});
  CHECK(result_of(group) == Numbers{3, 12});  // 0.5 q * 3 / 0.5
}

TEST_CASE("a TOSA operator keeps its version, constants and blocks", "[reproducer]") {
  const CaseContents rescale = reproduced(contents_of(testdata("rescale.tosa")),
                                          {{"x", integers(int32, {2, 4}, {2, 4, 0, 5, 0, 0, 0, 0})}}, "y");
  CHECK(rescale.model.bytes.substr(4, 4) == "TOSA");
  CHECK(names_in(rescale.inputs) == Names{"x"});
  CHECK(result_of(rescale) == Numbers{-2, -2, -3, 2, -3, -3, -3, -3});  // x * (1/2, 1/4, any, 1) - 3

  const std::string source =
      R"({"version": {"_major": 0, "_minor": 80, "_patch": 0}, "regions": [{"name": "main", "blocks": [
    {"name": "main", "inputs": ["x"], "outputs": ["y"],
     "tensors": [{"name": "x", "type": "INT32", "shape": [2]}, {"name": "\"é", "type": "INT32", "shape": [2]},
                 {"name": "y", "type": "INT32", "shape": [2]}, {"name": "c", "type": "BOOL", "data": [1]}],
     "operators": [{"op": "CONST", "outputs": ["c"]},
       {"op": "REVERSE", "attribute_type": "AxisAttribute", "attribute": {"axis": 0}, "inputs": ["x"], "outputs": ["\"é"]},
       {"op": "COND_IF", "attribute_type": "CondIfAttribute", "attribute": {"then_branch": "twice", "else_branch": "twice"},
        "inputs": ["c", "\"é"], "outputs": ["y"]}]},
    {"name": "twice", "inputs": ["a"], "outputs": ["b"], "operators": [{"op": "ADD", "inputs": ["a", "a"], "outputs": ["b"]}],
     "tensors": [{"name": "a", "type": "INT32", "shape": [2]}, {"name": "b", "type": "INT32", "shape": [2]}]}]}]})";
  const std::vector<NamedTensor> inputs = {{"x", integers(int32, {2}, {1, 5})}};
  const CaseContents reverse = reproduced(source, inputs, "\"é");
  CHECK(reverse.model.bytes.find("twice") == std::string::npos);
  CHECK(result_of(reverse) == Numbers{5, 1});
  CHECK(result_of(reproduced(source, inputs, "y")) == Numbers{10, 2});

  SECTION("an operation whose result is undefined on the device's inputs expects that verdict") {
    const Model model = unwrap(Model::parse(source));
    const Finding finding{.operation = model.operations().back().info,
                          .inputs = {{"c", integers(boolean, {}, {1})}, {"\"é", integers(int32, {2}, {INT32_MAX, 0})}},
                          .outputs = {{"y"}}};
    const CaseContents overflow = unwrap(reproducer(model, finding));
    CHECK(overflow.expect == Verdict::unpredictable);
    CHECK(overflow.outputs.empty());
  }
}

TEST_CASE("a WebNN operation keeps its constants, whose values are bound", "[reproducer]") {
  const auto operand = [](const std::string& fields) {
    return text(
        "values {{ value {{ new {{ {} m_descriptor {{ new {{ m_shape {{ values {{ value: 2 }} }} }} }} }} }} }}",
        fields);
  };
  const auto id = [](const std::string& name, int number) {
    return text("{} {{ new {{ m_id: {} }} }} ", name, number);
  };
  const std::string source =
      "actions { create_graph { graph_info { new { m_operands {" +
      operand(R"(m_kind: Operand_Kind_kInput m_name: "x")") + operand("m_kind: Operand_Kind_kOutput") +
      operand("m_kind: Operand_Kind_kConstant") + operand(R"(m_kind: Operand_Kind_kOutput m_name: "y\"é")") +
      "} m_input_operands { values {" + id("value", 0) + "} } m_output_operands { values {" + id("value", 3) +
      "} } m_operations {" + "values { value { new { m_linear { new { m_alpha: 0.5 m_beta: -1 " +
      id("m_input_operand_id", 0) + id("m_output_operand_id", 1) + "} } } } }" +
      "values { value { new { m_element_wise_binary { new { m_kind: ElementWiseBinary_Kind_kSub " +
      id("m_lhs_operand_id", 2) + id("m_rhs_operand_id", 1) + id("m_output_operand_id", 3) + "} } } } } } } } } }";
  const std::vector<NamedTensor> inputs = {{"x", floats(float32, {2}, {4, 8})},
                                           {"constant2", floats(float32, {2}, {10, 20})}};
  CHECK(result_of(reproduced(source, inputs, "operand1")) == Numbers{1, 3});
  const CaseContents subtract = reproduced(source, inputs, "y\"é");
  CHECK(names_in(subtract.inputs) == Names{"constant0", "operand1"});
  CHECK(result_of(subtract) == Numbers{9, 17});

  const CaseContents clash = reproduced(replaced(source, R"(y\"é)", "constant0"), inputs, "constant0");
  CHECK(names_in(clash.inputs) == Names{"constant0_", "operand1"});
  CHECK(result_of(clash) == Numbers{9, 17});
}

TEST_CASE("a finding that the model does not bear out is refused", "[reproducer]") {
  const Model model = unwrap(Model::load(testdata("gelu.webnn.textproto")));
  check_failure(reproducer(model, {}).status(), Verdict::usage, {"not of this model"});
  const Tensor ones = floats(float32, {2, 4}, Numbers(8, 1));
  const Finding finding{.operation = model.operations()[0].info, .inputs = {{"x", ones}}, .outputs = {{"y", ones}}};
  check_failure(reproducer(model, finding).status(), Verdict::unsupported, {"alone it gives another \"y\""});
}

}  // namespace
}  // namespace qref::test
