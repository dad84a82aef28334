// Whole files: their syntax, constants, blocks and variables.
#include "graphs.h"
#include "qref/generate.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test::tosa {
namespace {

Status status_of_model(const std::string& source, const LoadOptions& options = {}) {
  return Model::parse(source, options, "m.json").status();
}

std::string constant_model(const std::string& version, const std::string& declaration, const std::string& data) {
  return model(version,
               {{"main", "", "c", {declare("c", declaration, "data: " + data)}, {operation("CONST", "", "c")}}});
}

TEST_CASE("the example RESCALE rounds twice, in JSON and in binary", "[tosa]") {
  // Channel 0 halves:          5 -> 2.5 -> 3, and -5 -> -2.5 -> -2.
  // Channel 1 halves twice:    5 -> 3 -> 2, and -6 -> -3 -> -2. One rounding would give 1 and -1.
  // Channel 2 is 0.7071 / 16:  1000 -> 707 -> 44.
  // Channel 3 is 1, and saturates. The output zero point is -3.
  const Bindings inputs{{"x", integers(int32, {2, 4}, {5, 5, 1000, 200, -5, -6, -1000, -200})}};
  for (const char* name : {"rescale.tosa.json", "rescale.tosa"}) {
    CHECK(integers_of(run_model(contents_of(testdata(name)), inputs)[0]) == Dims{0, -1, 41, 127, -5, -5, -47, -128});
  }
}

TEST_CASE("a damaged binary file gives a verdict", "[tosa]") {
  const std::string whole = contents_of(testdata("rescale.tosa"));
  const std::string shifted = " " + whole;
  CHECK(Model::parse(std::string_view(shifted).substr(1)).ok());

  // The last bytes are only padding.
  for (std::size_t size = 8; size < whole.size() - 8; ++size) {
    const Status status = Model::parse(whole.substr(0, size)).status();
    CAPTURE(size, status.message());
    REQUIRE(status.verdict == Verdict::invalid);
  }
  for (std::size_t position = 0; position < whole.size(); ++position) {
    for (const int flip : {0x01, 0x04, 0x80}) {
      std::string damaged = whole;
      damaged[position] = static_cast<char>(damaged[position] ^ flip);
      const Status status = Model::parse(damaged).status();
      CAPTURE(position, flip);
      REQUIRE((status.ok() || !status.reason.empty()));
    }
  }
}

TEST_CASE("messages give the place in a JSON file", "[tosa]") {
  const std::string source = contents_of(testdata("rescale.tosa.json"));
  check_failure(status_of_model(replaced(source, "\"per_channel\"", "\"per_chanel\"")), Verdict::invalid,
                {"m.json:13:", "unknown field: per_chanel"});
  check_failure(status_of_model(replaced(source, "\"_patch\": 0,", "\"_patch\" 0,")), Verdict::invalid, {"m.json:2:"});
  check_failure(status_of_model(replaced(source, "\"scale32\": true", "\"scale32\": false")), Verdict::invalid,
                {"m.json:10:7: operation 4 (RESCALE)"});
  check_failure(status_of_model(replaced(source, "31, 32, 35, 30", "31")), Verdict::invalid,
                {"m.json:24:7:", "\"shift\" has 1 bytes of data, but int8 [4] needs 4"});
  check_failure(status_of_model(source.substr(0, source.size() / 2)), Verdict::invalid, {"m.json:"});
  check_failure(status_of_model("{regions: []}"), Verdict::invalid, {"version"});
  check_failure(status_of_model(source, {.limits = {.json_bytes = 100}}), Verdict::unsupported, {"limit of 100"});
}

TEST_CASE("the version is found wherever it stands", "[tosa]") {
  const Result<Model> loaded = Model::parse(R"({ // version: {_major: 9}
      regions: [{name: "version \" {", blocks: [{name: 'main', tensors: [{name: "x", type: UINT8}]}]}],
      /* } */ "version": {_minor: 0x50, _major: "0",}})");
  INFO(loaded.status().message());
  REQUIRE(loaded.ok());
  CHECK(loaded->format() == "TOSA 0.80");
}

TEST_CASE("JSON is read in FlatBuffers' dialect", "[tosa]") {
  const std::string source = R"({"$schema": "s", version: {_major: +0, _minor: 80, _draft: 0}, regions: [{blocks: [{
      name: "main", inputs: null, outputs: ["\u00e9\ud83d\ude00\x41\/"],
      tensors: [{name: "c", type: "INT8", shape: ["2"], data: [0x7F, 255]},
                {name: "é😀A/", type: 4, shape: [2]}],
      operators: [{op: CONST, outputs: ["c"]},
                  {op: NEGATE, attribute: {output_zp: -1}, attribute_type: NegateAttribute,
                   inputs: ["c"], outputs: ["é😀A/"]}]}]}]} // The end.)";
  CHECK(integers_of(run_model(source)[0]) == Dims{-128, 0});

  const std::vector<std::array<std::string, 3>> faults{
      {"255", "256", "found 256, expected an integer from 0 to 255"},
      {"255", "-1", "found -1, expected an integer from 0 to 255"},
      {"255", "2.5", "found ., expected \",\""},
      {"255", ",", "found ,, expected a number"},
      {"-1", "-2147483649", "from -2147483648 to 2147483647"},
      {"op: CONST", "op: CONSTANT", "5:24: unknown enum value: CONSTANT"},
      {"op: CONST", "op: CONST, op: CONST", "op is given twice"},
      {"attribute_type: NegateAttribute,", "", "no known attribute_type"},
      {"\"main\"", "main", "found main, expected a string"},
      {"\"main\"", "\"ma\nin\"", "not closed"},
      {"\\x41", "\\x4", "bad escape"},
      {"\\ude00", "\\u0041", "unpaired surrogate"},
      {"// The end.", "}", "expected the end of the text"},
  };
  for (const auto& [from, to, phrase] : faults) {
    check_failure(status_of_model(replaced(source, from, to)), Verdict::invalid, {phrase});
  }
  for (std::size_t size = 0; size <= source.rfind('}'); ++size) {
    REQUIRE(status_of_model(source.substr(0, size)).verdict == Verdict::invalid);
  }
}

TEST_CASE("constants are packed as their version says", "[tosa]") {
  const std::vector<std::vector<std::string>> rows{
      {"0.80", "BF16 [1] 1.5", "[0,0,192,63]"},
      {"1.0", "BF16 [1] 1.5", "[192,63]"},
      {"0.80", "SHAPE [2] 1 258", "[1,0,0,0,0,0, 2,1,0,0,0,0]"},
      {"1.0", "INT48 [1] -2", "[254,255,255,255,255,255, 0,0]"},
      {"1.0", "INT4 [3] 1 -7 7", "[145,7]"},
      {"1.0", "BOOL [2] 0 1", "[0,9]"},
      {"1.0", "FP8E4M3 [1] -448", "[254]"},
  };
  for (const auto& row : rows) {
    CAPTURE(row);
    CHECK(identical(run_model(constant_model(row[0], row[1], row[2]))[0], tensor_from(row[1])));
  }
  check_failure(status_of_model(constant_model("1.0", "INT4 [2]", "[128]")), Verdict::invalid, {"element [1]", "-8"});
  check_failure(status_of_model(constant_model("1.0", "INT8 [2000000000,1000]", "[1]")), Verdict::invalid, {"1 bytes"});
  check_failure(status_of_model(constant_model("1.0", "INT8 [1]", "[], offset: 8, size: 1")), Verdict::invalid,
                {"outside the file"});
}

TEST_CASE("a shape may be an entry of a block's shapes", "[tosa]") {
  const Block main{"main",
                   "x",
                   "y",
                   {declare("x", "INT8 [1]"), declare("y", "INT8 [-1]")},
                   {operation("TILE", "x, s", "y"), operation("CONST_SHAPE", "", "s")}};
  const std::string source =
      replaced(model("1.0", {main}), "tensors:", "shapes: [{name: 's', rank: 1, data: [3,0,0,0,0,0,0,0]}], tensors:");
  CHECK(integers_of(run_model(source, {{"x", tensor_from("INT8 [1] 4")}})[0]) == Dims{4, 4, 4});
}

TEST_CASE("a block must be a whole graph", "[tosa]") {
  const std::vector<std::string> tensors{declare("a", "INT32 []"), declare("b", "INT32 []")};
  const auto check = [](const Block& block, const std::string& phrase) {
    check_failure(status_of_model(model("1.0", {block})), Verdict::invalid, {phrase});
  };
  check({"main", "", "a", tensors, {operation("ABS", "a", "b"), operation("ABS", "b", "a")}}, "cycle");
  check({"main", "a", "b", tensors, {operation("ABS", "c", "b")}}, "\"c\" is not among the tensors");
  check({"main", "a", "a", {tensors[0], tensors[0]}}, "declared twice");
  check({"main", "a", "a", {declare("a", "UNKNOWN []")}}, "has no type");
  check({"other", "a", "a", tensors}, "no block named \"main\"");
}

// A block that applies one operator to the scalar x, or to x twice.
Block scalar_block(const std::string& name, const std::string& type, const std::string& operands,
                   const std::string& result = "INT32 []", const std::string& attribute = "") {
  return {
      name, "x", "y", {declare("x", "INT32 []"), declare("y", result)}, {operation(type, operands, "y", attribute)}};
}

Block branching(const std::string& name, const std::string& then_graph, const std::string& else_graph) {
  return {
      name,
      "x",
      "y",
      {declare("x", "INT32 []"), declare("y", "INT32 []"), declare("zero", "INT32 []", "data: [0,0,0,0]"),
       declare("c", "BOOL []")},
      {operation("CONST", "", "zero"), operation("GREATER", "x, zero", "c"),
       operation("COND_IF", "c, x", "y", text("CondIf then_graph: '{}', else_graph: '{}'", then_graph, else_graph))}};
}

Result<std::vector<Tensor>> try_scalar(const std::string& source, Dim x, const LoadOptions& options = {}) {
  return try_model(source, {{"x", integers(int32, {}, {x})}}, "", options);
}

Dim run_scalar(const std::string& source, Dim x) {
  return integers_of(run_model(source, {{"x", integers(int32, {}, {x})}})[0])[0];
}

TEST_CASE("COND_IF runs one branch", "[tosa]") {
  const Block twice = scalar_block("twice", "ADD", "x, x");
  const Block main = branching("main", "twice", "other");
  const std::string source = model("1.0", {main, twice, scalar_block("other", "ABS", "x")});
  CHECK(run_scalar(source, 4) == 8);
  CHECK(run_scalar(source, -4) == 4);
  check_failure(status_of_model(source, {.tosa_profile = "INT"}), Verdict::invalid, {"(COND_IF) needs controlflow"});

  SECTION("Arm's older models refuse a condition of rank 1, and a REQUIRE counts only if it is reached") {
    const Block rank_one{"main",
                         "c, x",
                         "y",
                         {declare("c", "BOOL [1]"), declare("x", "INT32 []"), declare("y", "INT32 []")},
                         {operation("COND_IF", "c, x", "y", "CondIf then_branch: 'twice', else_branch: 'bad'")}};
    const std::string old =
        model("0.80", {rank_one, twice, scalar_block("bad", "MUL", "x, x", "INT32 []", "Mul shift: 99")});
    const Tensor x = tensor_from("INT32 [] 3");
    CHECK(integers_of(run_model(old, {{"c", tensor_from("BOOL [1] 1")}, {"x", x}})[0]) == Dims{6});
    check_failure(try_model(old, {{"c", tensor_from("BOOL [1] 0")}, {"x", x}}).status(), Verdict::unpredictable,
                  {"shift is 99"});
  }
  SECTION("both branches are checked") {
    check_failure(status_of_model(model("1.0", {main, twice})), Verdict::invalid,
                  {"no region or block named \"other\""});
    check_failure(status_of_model(model("1.0", {main, twice, scalar_block("other", "CAST", "x", "INT8 []")})),
                  Verdict::invalid, {"outputs of \"other\" is int8"});
    check_failure(status_of_model(model("1.0", {main, twice, branching("other", "main", "twice")})), Verdict::invalid,
                  {"calls itself"});
  }
}

TEST_CASE("nesting is limited, and a block that many call is checked once", "[tosa]") {
  std::vector<Block> blocks{branching("main", "1", "1")};
  for (int depth = 1; depth < 60; ++depth) {
    blocks.push_back(branching(std::to_string(depth), std::to_string(depth + 1), std::to_string(depth + 1)));
  }
  blocks.push_back(scalar_block("60", "ABS", "x"));
  const std::string source = model("1.0", blocks);
  CHECK(run_scalar(source, -9) == 9);
  check_failure(status_of_model(source, {.tosa_level = "8k"}), Verdict::unpredictable, {"MAX_NESTING"});
  check_failure(status_of_model(source, {.limits = {.nesting = 59}}), Verdict::unsupported, {"limit of 59"});
}

TEST_CASE("WHILE_LOOP runs until its condition fails, or a limit is met", "[tosa]") {
  const Block main =
      scalar_block("main", "WHILE_LOOP", "x", "INT32 []", "WhileLoop cond_graph: 'below', body_graph: 'twice'");
  const Block below{"below",
                    "x",
                    "y",
                    {declare("x", "INT32 []"), declare("y", "BOOL []"), declare("n", "INT32 []", "data: [100,0,0,0]")},
                    {operation("CONST", "", "n"), operation("GREATER", "n, x", "y")}};
  const Block twice = scalar_block("twice", "ADD", "x, x");
  const std::string source = model("1.0", {main, below, twice});
  CHECK(run_scalar(source, 3) == 192);
  CHECK(run_scalar(source, 100) == 100);
  check_failure(try_scalar(source, -1).status(), Verdict::unpredictable, {"ADD", "-4294967296"});
  check_failure(try_scalar(source, 0, {.limits = {.loop_iterations = 50}}).status(), Verdict::unsupported, {"50"});
  check_failure(status_of_model(model("1.0", {main, scalar_block("below", "ABS", "x"), twice})), Verdict::invalid,
                {"expected one bool"});
}

std::string running_total(const std::string& read, const std::string& write, const std::string& initial) {
  const Block main{"main",
                   "x",
                   "y",
                   {declare("x", "FP32 []"), declare("old", "FP32 []"), declare("y", "FP32 []"),
                    declare("v", "FP32 []", "variable: true, variable_name: 'total', " + initial)},
                   {operation(read, "v", "old"), operation("ADD", "old, x", "y"), operation(write, "y", "v")}};
  return model("1.0", {main});
}

TEST_CASE("a variable lasts from run to run, in one interpreter", "[tosa]") {
  const std::string two = "data: [0,0,0,64]";
  const std::string source =
      GENERATE_REF(running_total("IDENTITY", "IDENTITY", two), running_total("VARIABLE_READ", "VARIABLE_WRITE", two));
  const Model loaded = unwrap(Model::parse(source));
  for (int round = 0; round < 2; ++round) {
    Interpreter interpreter = unwrap(Interpreter::create(loaded));
    unwrap(interpreter.set_input("x", tensor_from("FP32 [] 10")));
    unwrap(interpreter.keep("v"));
    for (const double total : {12, 22, 32}) {
      unwrap(interpreter.run());
      CHECK(floats_of(interpreter.outputs()[0])[0] == total);
      CHECK(floats_of(unwrap(interpreter.tensor("v")))[0] == total);
    }
    interpreter.reset_variables();
    unwrap(interpreter.run());
    CHECK(floats_of(interpreter.outputs()[0])[0] == 12);
  }
}

TEST_CASE("each generated case starts from a variable's first value", "[tosa]") {
  const Model loaded = unwrap(Model::parse(running_total("IDENTITY", "IDENTITY", "data: [0,0,0,64]")));
  const GeneratedCases generated = unwrap(generate_cases(loaded));
  REQUIRE(generated.cases.size() > 1);
  for (const GeneratedCase& made : generated.cases) {
    CHECK(made.outputs.at(0).value.data<float>()[0] == 2 + made.inputs.at(0).value.data<float>()[0]);
  }
}

TEST_CASE("blocks share a variable by its name", "[tosa]") {
  Block main = branching("main", "store", "keep");
  main.outputs = "v";
  main.tensors.push_back(declare("v", "INT32 []", "variable: true, variable_name: 'v', data: [7,0,0,0]"));
  main.operators.push_back(operation("VARIABLE", "", "v"));
  Block store = scalar_block("store", "ABS", "x");
  store.tensors.push_back(declare("alias", "INT32 []", "variable: true, variable_name: 'v'"));
  store.operators.push_back(operation("IDENTITY", "x", "alias"));
  const std::string source = model("1.0", {main, store, scalar_block("keep", "ABS", "x")});
  CHECK(run_scalar(source, 5) == 5);
  CHECK(run_scalar(source, -5) == 7);
  check_failure(status_of_model(replaced(source, "'alias', type: INT32", "'alias', type: INT8")),
                Verdict::unpredictable, {"declared both as"});
}

TEST_CASE("a variable must be written before it is read, with its own type", "[tosa]") {
  const Bindings inputs{{"x", tensor_from("FP32 [] 1")}};
  const std::string source = running_total("IDENTITY", "IDENTITY", "");
  check_failure(try_model(source, inputs).status(), Verdict::unpredictable, {"\"total\"", "read before it is written"});
  check_failure(try_model(replaced(source, "'v', type: FP32", "'v', type: FP16"), inputs).status(),
                Verdict::unpredictable, {"is used as float32"});
  check_failure(status_of_model(running_total("VARIABLE_WRITE", "IDENTITY", "")), Verdict::invalid,
                {"\"old\" is not a variable"});
  check_failure(status_of_model(running_total("ABS", "IDENTITY", "")), Verdict::unsupported,
                {"uses a variable directly"});
}

}  // namespace
}  // namespace qref::test::tosa
