// The file format: verification, names, constants, signatures and refusals.
#include "loaders/tflite/models.h"
#include "qref/model.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test {
namespace {

// A model whose output is a copy of the tensor with these fields and this data.
std::string copy_of(const std::string& fields, const std::string& data, ElementType type) {
  TfliteModel model;
  const Dim x = model.tensor(text("name: \"x\", buffer: {}, {}", model.buffer(data), fields));
  model.add("DENSIFY", {x}, {model.output("y", type)});
  return model.bytes();
}

std::string negation(const Shape& shape = {2}) {
  TfliteModel model;
  const Dim x = model.input("x", int32, shape);
  model.add("NEG", {x}, {model.output("y", int32)});
  return model.bytes();
}

Status load_status(const std::string& bytes) { return Model::parse(bytes).status(); }

TEST_CASE("narrow integers are packed from the low bits up, across rows") {
  CHECK(integers_of(run_model(copy_of("type: INT4, shape: [3, 1]", "\x7F\x08", int4))[0]) == Dims{-1, 7, -8});
  CHECK(integers_of(run_model(copy_of("type: INT2, shape: [5]", "\xE4\x01", int2))[0]) == Dims{0, 1, -2, -1, 1});
  check_failure(load_status(copy_of("type: INT4, shape: [5]", "\x7F\x08", int4)), Verdict::invalid,
                {"tensor \"x\"", "2 bytes", "takes 3"});
}

TEST_CASE("a sparse constant is made dense") {
  // Of the four 1 x 2 blocks of a 2 x 4 matrix, the first row keeps its second and the second row both.
  const std::string sparse = R"(type: INT8, shape: [2, 4], sparsity: {traversal_order: [0, 1, 2], block_map: [1],
      dim_metadata: [{format: DENSE, dense_size: 2},
                     {format: SPARSE_CSR, array_segments_type: Uint8Vector, array_segments: {values: [0, 1, 3]},
                      array_indices_type: Uint16Vector, array_indices: {values: [1, 0, 1]}},
                     {format: DENSE, dense_size: 2}]})";
  CHECK(integers_of(run_model(copy_of(sparse, "\1\2\3\4\5\6", int8))[0]) == Dims{0, 0, 1, 2, 3, 4, 5, 6});

  const auto [from, to, phrase] = GENERATE(table<std::string, std::string, std::string>({
      {"[1, 0, 1]", "[1, 0, 2]", "an index below 2"},
      {"[0, 1, 3]", "[0, 1, 4]", "a segment runs from 1 to 4"},
      {"[0, 1, 3]", "[0, 1]", "array_segments has 2 entries"},
      {"[0, 1, 2]", "[0, 1, 1]", "traversal_order"},
      {"[2, 4]", "[2, 5]", "blocks of 2 do not fill"},
      {"INT8", "INT16", "too few for 6 elements"},
  }));
  check_failure(load_status(copy_of(replaced(sparse, from, to), "\1\2\3\4\5\6", int8)), Verdict::invalid, {phrase});
}

TEST_CASE("a buffer may lie past the FlatBuffer") {
  TfliteModel model;
  const Dim x = model.tensor(text("type: INT8, shape: [3], buffer: {}", model.outside_buffer(4096, 3)));
  model.add("NEG", {x}, {model.output("y", int8)});
  std::string file = model.bytes();
  REQUIRE(file.size() < 4096);
  file.resize(4096);
  CHECK(integers_of(run_model(file + "\1\2\3")[0]) == Dims{-1, -2, -3});
  check_failure(load_status(file + "\1\2"), Verdict::invalid, {"truncated", "3 at offset 4096"});
}

TEST_CASE("a tensor whose name is empty or shared goes by its index") {
  TfliteModel model;
  for (const char* name : {"a", "", "twice", "twice", "tensor1", "tensor5"}) model.input(name, int8, {1});
  const Model loaded = unwrap(Model::parse(model.bytes()));
  std::vector<std::string> names;
  for (const TensorInfo& info : loaded.inputs()) names.push_back(info.name);
  CHECK(names == std::vector<std::string>{"a", "tensor1", "tensor2", "tensor3", "tensor4", "tensor5"});
}

TEST_CASE("results' shapes are computed, and only an open extent of an input may differ") {
  CHECK(unwrap(Model::parse(negation())).outputs()[0].shape == Shape{2});  // The file declares a scalar.
  const Tensor x = integers(int32, {3}, {1, 2, 3});
  CHECK(integers_of(run_model(negation({-1}), {{"x", x}})[0]) == Dims{-1, -2, -3});
  Interpreter fixed = unwrap(Interpreter::create(unwrap(Model::parse(negation()))));
  CHECK(fixed.set_input("x", x).verdict == Verdict::usage);
}

TEST_CASE("scales are checked against the shape") {
  const auto with = [](const std::string& shape, const std::string& quantization) {
    return load_status(copy_of(text("type: INT8, shape: {}, quantization: {{{}}}", shape, quantization), "\1\2", int8));
  };
  CHECK(with("[2]", "scale: [1, 2], zero_point: [0, 0], quantized_dimension: 3").ok());  // As old converters wrote.
  check_failure(with("[2]", "scale: [1, 2], zero_point: [0]"), Verdict::invalid, {"2 scales and 1 zero points"});
  check_failure(with("[1, 2]", "scale: [1, 2], zero_point: [0, 0]"), Verdict::invalid, {"axis 0 of [1, 2]"});
  check_failure(with("[1, 2]", "scale: [1], zero_point: [0], quantized_dimension: 2"), Verdict::invalid,
                {"quantized_dimension is 2"});
}

TEST_CASE("a signature's names serve for inputs and outputs, and each further signature is a graph") {
  TfliteModel model;
  for (const char* op : {"NEG", "ZEROS_LIKE", "SIGN"}) {
    const Dim x = model.input("x:0", int32, {1});
    model.add(op, {x}, {model.output("y:0", int32)});
    model.begin_subgraph();
  }
  // One word may name both an input and an output.
  const std::string names = R"(inputs: [{name: "v", tensor_index: 0}], outputs: [{name: "v", tensor_index: 1}])";
  const Model first =
      unwrap(Model::parse(model.bytes(text("signature_defs: [{{{0}, subgraph_index: 2}}, {{{0}}}]", names))));
  REQUIRE(first.graph_count() == 2);
  for (const auto& [graph, expected] : {std::pair(0, -7), std::pair(1, 1)}) {
    Interpreter interpreter = unwrap(Interpreter::create(unwrap(first.other_graph(graph))));
    unwrap(interpreter.set_input("v", integers(int32, {1}, {7})));
    unwrap(interpreter.run());
    CHECK(integers_of(unwrap(interpreter.tensor("v"))) == Dims{expected});
  }
  CHECK(first.other_graph(2).status().verdict == Verdict::usage);
}

TEST_CASE("what cannot be run is named") {
  const auto with_operators = [](const std::vector<std::string>& names) {
    TfliteModel model;
    Dim x = model.input("x", int8, {1});
    for (const std::string& name : names) {
      const Dim y = model.result("", int8);
      model.add(name, {std::exchange(x, y)}, {y});
    }
    return load_status(model.bytes());
  };
  check_failure(with_operators({"ethos-u"}), Verdict::unsupported, {"Vela", "file that the compiler was given"});
  check_failure(with_operators({"edgetpu-custom-op"}), Verdict::unsupported, {"Edge TPU", "the compiler was given"});
  check_failure(with_operators({"FlexErf", "NEG", "SKIP_GRAM"}), Verdict::unsupported,
                {"CUSTOM \"FlexErf\"", "SKIP_GRAM"});
  check_failure(load_status(copy_of("type: STRING, shape: [1]", "\1", int8)), Verdict::unsupported, {"STRING"});
  check_failure(load_status("{\r\n  version: 3,\r\n  operator_codes: []\r\n}"), Verdict::unsupported,
                {"six decimal places"});
}

TEST_CASE("a long name that is used very often is refused") {
  TfliteModel model;
  const Dim x = model.input(std::string(10'000, 'x'), int8, {1});
  model.add("CONCATENATION", Dims(10'000, x), {model.output("y", int8)});
  check_failure(load_status(model.bytes()), Verdict::unsupported, {"names so often"});
}

TEST_CASE("a file that is cut short or has a byte changed gets a verdict") {
  const std::string whole = negation();
  for (std::size_t at = 8; at < whole.size(); ++at) {
    CAPTURE(at);
    CHECK(load_status(whole.substr(0, at)).verdict != Verdict::internal);
    for (const char byte : {'\x01', '\x7F', '\xFF'}) {
      std::string damaged = whole;
      damaged[at] = byte;
      CHECK(load_status(damaged).verdict != Verdict::internal);
    }
  }
  check_failure(load_status(whole.substr(0, whole.size() / 2)), Verdict::invalid, {"truncated or corrupt"});
}

}  // namespace
}  // namespace qref::test
