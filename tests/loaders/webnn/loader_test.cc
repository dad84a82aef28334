// The file's syntax, the rules of a whole graph, and the generated data.
#include "loaders/webnn/loader.h"

#include <set>

#include "loaders/webnn/data_stream.h"
#include "loaders/webnn/graph_text.h"
#include "loaders/webnn/schema.h"
#include "support/catch.h"

namespace qref::test::webnn {
namespace {

std::string identity(Dim from, Dim to) {
  return operation("element_wise_unary.kIdentity", operand_id("input", from) + operand_id("output", to));
}

// y = x, with one operand or operation on each line from the third on.
std::string copying(const Spec& spec) {
  return action({operand("kInput", spec, "x"), operand("kOutput", spec, "y")}, {0}, {1}, {identity(0, 1)});
}

Status verdict_on(const std::string& model, const LoadOptions& options = {}) {
  return try_model(model, {}, {}, options).status();
}

// The draws from seed 7, by the recurrence in Python's integers, are:
// 0x38001c7, 0x38001c7, 0x1c0000380700e, 0x3800003f0e1c7, 0x38038008c7387, 0x1f8381c1c1006, 0x1c023038348e8c70.
const char* const kSeed = "seed_for_input_data: 7\n";

}  // namespace

TEST_CASE("the WebNN sample gives the correctly rounded GELU") {
  const Tensor x = floats(float32, {2, 4}, {-6, -3, -1, -0.5, 0.25, 1, 2, 4});
  // x / 2 * erfc(-x / sqrt(2)) from mpmath at 300 bits, rounded to 24.
  const std::vector<double> expected{-0x1.96c966p-28, -0x1.096698p-8, -0x1.44ed0cp-3, -0x1.3bf144p-3,
                                     0x1.3289a2p-3,   0x1.aec4bep-1,  0x1.f45a18p+0,  0x1.fffbdap+1};
  CHECK(floats_of(run_model(contents_of(testdata("gelu.webnn.textproto")), {{"x", x}}).at(0)) == expected);
}

TEST_CASE("WebNN tensors take whole draws, and then one draw for each byte left") {
  CHECK(integers_of(run_model(kSeed + copying({uint32, {2}})).at(0)) == Dims{0x38001c7, 0});
  // Bits 32 to 39 of the first seven draws.
  CHECK(integers_of(run_model(kSeed + copying({uint8, {7}})).at(0)) == Dims{0, 0, 0, 0, 0x38, 0x38, 0x38});
  // 15 elements are 8 bytes: the nibbles of 0x38001c7 from the lowest, as signed numbers.
  CHECK(integers_of(run_model(kSeed + copying({int4, {15}})).at(0)) ==
        Dims{7, -4, 1, 0, 0, -8, 3, 0, 0, 0, 0, 0, 0, 0, 0});
}

TEST_CASE("the WebNN stream fills constants before inputs, and runs on through earlier graphs") {
  const Spec word{int64, {1}};
  const std::string both = action({operand("kInput", word, "x"), operand("kConstant", word),
                                   operand("kOutput", word, "from x"), operand("kOutput", word, "from the constant")},
                                  {0}, {2, 3}, {identity(0, 2), identity(1, 3)});
  const std::string broken = replaced(copying({int8, {9}}), "m_id: 1", "m_id: 9");  // Takes two draws all the same.
  const std::vector<Tensor> outputs = run_model(kSeed + broken + both, {}, {}, {.graph = 1});
  CHECK(integers_of(outputs.at(1)) == Dims{0x1c0000380700e});
  CHECK(integers_of(outputs.at(0)) == Dims{0x3800003f0e1c7});
  check_failure(verdict_on(broken + both, {.graph = 2}), Verdict::usage, {"graph 2"});
}

TEST_CASE("skipping the WebNN stream equals drawing from it") {
  for (const Dim draws : {0, 1, 2, 127, 128, 1000}) {
    qref::webnn::DataStream drawn(12345);
    qref::webnn::DataStream skipped(12345);
    drawn.fill(8 * draws);
    skipped.skip(draws);
    CHECK(skipped.fill(16) == drawn.fill(16));
  }
  // Draw 1,000,003 from seed 7, counting from 0, by the recurrence in Python's integers.
  const std::string model = kSeed + copying({int64, {1000003}}) + copying({uint64, {}});
  CHECK(*run_model(model, {}, {}, {.graph = 1}).at(0).data<std::uint64_t>() == 0xac6c6cca2bd17049);
}

TEST_CASE("a huge WebNN graph is refused, but costs the next one nothing") {
  const std::string model = copying({int8, {1 << 28, 1 << 28}}) + copying({int8, {2}});
  check_failure(verdict_on(model), Verdict::unsupported, {"limit"});
  CHECK(integers_of(run_model(model, {}, {}, {.graph = 1}).at(0)) == Dims{0, 0});  // Seed 0 gives zeros.

  const Spec spec{int8, {600}};
  const std::string two = action(
      {operand("kConstant", spec), operand("kConstant", spec), operand("kOutput", spec, "y"), operand("kOutput", spec)},
      {}, {2}, {identity(0, 2), identity(1, 3)});
  check_failure(verdict_on(two, {.limits = {.memory_bytes = 1000}}), Verdict::unsupported, {"1200 bytes"});

  std::string many;
  for (int i = 0; i < 100'000; ++i) many += "actions{}";
  check_failure(verdict_on(many, {.limits = {.memory_bytes = 1 << 20}}), Verdict::unsupported, {"100000 messages"});
}

TEST_CASE("a WebNN constant is bound as stored, and then permuted") {
  const Spec seen{int8, {3, 1, 2}};
  const std::string model =
      action({operand("kConstant", seen, {}, {2, 0, 1}), operand("kOutput", seen, "y")}, {}, {1}, {identity(0, 1)});
  const Tensor stored = integers(int8, {1, 2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(integers_of(run_model(model, {{"constant0", stored}}).at(0)) == Dims{1, 4, 2, 5, 3, 6});
  // A name that the file gives comes first.
  CHECK(integers_of(run_model(replaced(model, "\"y\"", "\"constant0\""), {{"constant0_", stored}}).at(0)).at(1) == 4);
}

TEST_CASE("WebNN's other spellings mean the same") {
  const std::string model = R"(
    actions < device: MojoLPM_Device_kNpu create_graph < graph_info < new < id: 4
      m_operands { values: [
        { value { new { m_name: 'x' m_descriptor { new { m_shape { values: [{value: 1}, {value: 1}, {value: 1},
                                                                             {value: 2}] } } } } } },
        { value { new { m_kind: 2 m_name: 'y' m_descriptor { new { m_shape { values: [{value: 1}, {value: 1},
                                                                             {value: 2}, {value: 2}] } } } } } } ] }
      m_input_operands { values {} }  # A missing OperandId is operand 0.
      m_output_operands { values { value { new { id: 0 m_id: 1 } } } }
      m_operations { values { value { new { m_resample2d { new {
        m_output_operand_id { new { m_id: 1 } }
        m_axes { value_1 { value: 2 } }  # Axes 0 and 2.
      } } } } } }
    > > > >)";
  CHECK(floats_of(run_model(model, {{"x", floats(float32, {1, 1, 1, 2}, {3, 4})}}).at(0)) ==
        std::vector<double>{3, 4, 3, 4});
  check_failure(verdict_on(replaced(model, "value_1", "values")), Verdict::invalid,
                {"line 12", "resample2d", "m_axes has 1 elements, expected 2"});
}

TEST_CASE("a WebNN graph that breaks a rule is invalid, with the line") {
  const Spec spec{float32, {2}};
  const std::string x = operand("kInput", spec, "x");
  const std::string y = operand("kOutput", spec, "y");
  const std::string good = copying(spec);
  const std::vector<std::pair<std::string, std::vector<std::string>>> cases{
      {kSeed, {"no actions"}},
      {replaced(good, "m_shape", "m_size"), {":3:", "syntax error", "m_size"}},
      {replaced(good, "MojoLPM_DataType_kFloat32", "10"), {":3:", "syntax error"}},
      {replaced(good, "new { m_id: 1 }", "old: 1"), {":7:", "operation 0", "`old`"}},
      {replaced(good, "m_id: 1", "m_id: 2"), {":7:", "kIdentity", "output is operand 2"}},
      {replaced(good, "m_operands", "m_constant_operand_ids_to_handles { values {} } m_operands"), {":2:", "token"}},
      {"actions { create_graph { graph_info { old: 1 } } }", {"`old`"}},
      {action({x, y}, {0}, {1}, {""}), {":7:", "no member"}},
      {action({x, y}, {0}, {1}, {}), {"no operations"}},
      {action({x, operand("kOutput", spec)}, {0}, {}, {identity(0, 1)}), {"no outputs"}},
      {action({x, y}, {}, {1}, {identity(0, 1)}), {"m_input_operands is [], expected [0]"}},
      {action({x, y, operand("kOutput", spec, "z")}, {0}, {2, 1}, {identity(0, 1), identity(0, 2)}), {"ascending"}},
      {action({x, y, y}, {0}, {1, 2}, {identity(0, 1), identity(0, 2)}), {":5:", "second output"}},
      {action({operand("kInput", spec), y}, {0}, {1}, {identity(0, 1)}), {":3:", "no name"}},
      {replaced(good, "\"y\"", "\"\""), {":4:", "empty"}},
      {action({operand("kConstant", spec, "c"), y}, {}, {1}, {identity(0, 1)}), {"constant named"}},
      {action({x, y, operand("kConstant", spec)}, {0}, {1}, {identity(0, 1)}), {":5:", "reads \"constant2\""}},
      {action({x, y, operand("kOutput", spec)}, {0}, {1}, {identity(2, 1), identity(0, 2)}), {"order"}},
      {action({x, y}, {0}, {1}, {operation("concat", operand_id("output", 1))}), {"no inputs"}},
      {copying({float32, {2, 0}}), {"every dimension"}},
      {copying({float32, {Dim{1} << 31}}), {"every dimension"}},
      {copying({float32, Shape(9, 1)}), {"rank 9"}},
      {action({operand("kConstant", {int8, {1, 1}}, {}, {1, 1}), y}, {}, {1}, {identity(0, 1)}), {"[1, 1]", "once"}},
      {action({operand("kConstant", {int4, {2}}, {}, {0}), y}, {}, {1}, {identity(0, 1)}), {"permutation", "int4"}},
  };
  for (const auto& [model, phrases] : cases) {
    CAPTURE(model);
    check_failure(Model::parse(model, {}, "file").status(), Verdict::invalid, phrases);
  }
}

TEST_CASE("a WebNN file in another layout is refused as such") {
  const auto [graph, layout] = GENERATE(table<std::string, std::string>({
      {"m_id_to_operand_map { values { key { value: 1 } } }", "late 2024"},
      {"m_input_operands { values { value: 1 } }", "late 2024"},
      {"m_operations { values { value { new { m_clamp { new { m_min_value: -inf } } } } } }", "mid 2025"},
      {"m_operations { values { value { new { m_dynamic_pad {} } } } }", "dynamic dimensions"},
  }));
  check_failure(verdict_on("actions { create_graph { graph_info { new { " + graph + " } } } }"), Verdict::unsupported,
                {layout});
  // Field 1 in field 1 in field 1, holding `old: 1`.
  check_failure(verdict_on("\n\6\n\4\n\2\b\1"), Verdict::unsupported, {"WebNN", "binary"});
  check_failure(verdict_on("actions { # m_id_to_operand_map\n bad: 1 }"), Verdict::invalid, {"syntax error"});
}

TEST_CASE("every kind of every WebNN operation has a lowering") {
  const qref::webnn::Schema schema = qref::webnn::mojom_schema();
  std::set<std::string> types;
  for (const auto& member : schema.at("Operation").members) {
    const std::string name(member.name);
    const auto& first = schema.at(member.type).members.at(0);
    if (first.name != "kind") {
      types.insert(name);
      continue;
    }
    for (const auto& kind : schema.at(first.type).members) types.insert(name + "." + std::string(kind.name));
  }
  CHECK(schema.at("Operation").members.size() == 49);
  CHECK(qref::webnn::supported_operators() == std::vector(types.begin(), types.end()));
}

}  // namespace qref::test::webnn
