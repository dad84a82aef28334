#include "models.h"
#include "support/catch.h"

namespace qref::test {
namespace {

std::string example_cell() { return contents_of(testdata("quantized_lstm.nnapi.textproto")); }

/// With one more operand, which is omitted, in place of the operation's input that `from` and `to` tell apart.
std::string omitting_a_bias(const std::string& model, std::string_view from, std::string_view to) {
  const std::string operand = "operand { type: TENSOR_INT32 lifetime: NO_VALUE data { empty {} } }";
  return replaced(replaced(model, "}\n  operations", operand + "}\n  operations"), from, to);
}

Bindings omitting(ElementType type, const Dims& inputs, Bindings others = {}) {
  for (const Dim input : inputs) others["input" + std::to_string(input)] = integers(type, {0}, {});
  return others;
}

// The expected values are printed by tests/crosscheck/quantized_lstm.py.
TEST_CASE("QUANTIZED_LSTM agrees with an independent model of the cell", "[protobuf]") {
  const std::string full = example_cell();
  const std::string cifg = omitting_a_bias(full, "11, 26,", "11, 33,");
  const std::string small_bias = replaced(full, "scalar: 5000000", "scalar: 5000");
  const Bindings no_layer_norm = omitting(int16, {15, 16, 17, 18});
  const Dims full_cell{4386,  -2138, -11340, -1343,  -2461, 3322,   1664, -350,
                       -9443, -1995, 5284,   -20132, 13803, -11460, 1444, -3478};
  struct Variant {
    std::string model;
    Bindings omitted;
    std::string arithmetic;
    Dims output;
    Dims cell;
  };
  const std::vector<Variant> variants{
      {full, {}, "", {-52, 22, 3, -58, -15, -58}, full_cell},
      {full, {}, "projection-clip-scale", {-52, 22, 3, -59, -15, -63}, full_cell},
      {full, {}, "gate-scale-misread,bias-ignored", {-52, 22, 3, -58, -15, -58}, full_cell},
      {full,
       {},
       "peephole-stride",
       {-52, 22, 4, -56, -14, -58},
       {4399, -2142, -11346, -1411, -2459, 3322, 1665, -349, -9568, -1977, 5437, -20426, 14199, -11461, 1471, -3535}},
      {cifg,
       omitting(int8, {1, 5}, omitting(int16, {15})),
       "",
       {-58, 16, 4, -56, -11, -58},
       {4653, -4611, -11134, -1863, 79, 3080, 1173, -299, -7595, -1820, 5596, -20459, 13847, -11715, 1430, -4351}},
      {full,
       omitting(int16, {9, 10, 11}),
       "",
       {-51, 21, 3, -56, -14, -58},
       {4341, -2182, -10962, -1391, -2488, 3322, 1665, -351, -9568, -1977, 5437, -20426, 14199, -11461, 1471, -3535}},
      {small_bias,
       no_layer_norm,
       "",
       {-51, 18, 7, -39, 7, -58},
       {4026, -2175, -6138, -1829, -2186, 2909, 1266, 270, -9582, -3347, 7731, -20480, 16772, -4774, 6558, -6611}},
      {small_bias,
       no_layer_norm,
       "gate-scale-misread",
       {-58, 14, 2, -35, 4, -58},
       {3690, -2749, -6812, -2848, -892, 2393, 781, 40, -7291, -2468, 6853, -18325, 15148, -7823, 4646, -7877}},
      {small_bias,
       no_layer_norm,
       "bias-ignored",
       {-46, 18, 5, -39, 3, -53},
       {3056, -2344, -6686, -2308, -2794, 2068, 460, -652, -9561, -3412, 6543, -20480, 14566, -4854, 5380, -6269}},
  };
  for (const Variant& variant : variants) {
    CAPTURE(&variant - variants.data());
    const std::vector<Tensor> results = run_model(variant.model, variant.omitted, variant.arithmetic);
    CHECK(integers_of(results[0]) == variant.output);
    CHECK(integers_of(results[1]) == variant.cell);
    CHECK(integers_of(results[2]) == variant.output);
  }
}

Arg q8(const Shape& shape, const Numbers& values = {}, double scale = 0x1p-7) {
  return {TENSOR_QUANT8_SYMM, shape, values, scale};
}

Arg q16(const Shape& shape, const Numbers& values = {}, double scale = 0x1p-11) {
  return {TENSOR_QUANT16_SYMM, shape, values, scale};
}

using Changes = std::vector<std::pair<int, Arg>>;

Args changed(Args inputs, const Changes& changes) {
  for (const auto& [position, input] : changes) inputs.at(position) = input;
  return inputs;
}

/// One unit with no weights, so i = f = o = 1/2 and g = 0. The cell state goes from 2.0 to 1.0, which is 2048, and the
/// hidden state is tanh(1) / 2 = 48.7 / 128, plus its zero point of 5.
Args idle_cell(const Changes& changes = {}) {
  Args inputs{i8({1, 1}, {64}, 0x1p-7)};
  inputs.insert(inputs.end(), 8, q8({1, 1}));
  inputs.insert(inputs.end(), 3, q16({1}).omitted());
  inputs.insert(inputs.end(), 4, i32({1}));
  inputs.insert(inputs.end(), {q8({1, 1}).omitted(), i32({1}).omitted(), i8({1, 1}, {}, 0x1p-7), q16({1, 1}, {4096})});
  inputs.insert(inputs.end(), 4, q16({1}).omitted());
  inputs.insert(inputs.end(), 6, 0.0);
  inputs.insert(inputs.end(), {5, 0x1p-7});
  return changed(inputs, changes);
}

Args cell_outputs() { return {i8({0, 0}), q16({0, 0}), i8({0, 0})}; }

/// The one element of each named tensor after a run.
Result<Dims> run_cell(const Args& inputs, const std::string& arithmetic, const std::vector<std::string>& names) {
  Args constants = inputs;
  for (Arg& input : constants) {
    if (input.operand.lifetime == nnapi::Lifetime::SUBGRAPH_INPUT) input = input.constant();
  }
  const Result<Model> model = nnapi::load({.main = one_operation(QUANTIZED_LSTM, constants, cell_outputs())});
  REQUIRE(model.ok());
  Result<Interpreter> interpreter = Interpreter::create(*model, {.arithmetic = arithmetic});
  REQUIRE(interpreter.ok());
  interpreter->keep_all();
  if (const Status status = interpreter->run(); !status.ok()) return status;
  Dims values;
  for (const std::string& name : names) {
    const Result<Tensor> tensor = interpreter->tensor(name);
    REQUIRE(tensor.ok());
    values.push_back(integers_of(*tensor).at(0));
  }
  return values;
}

Dims output_and_cell(const Changes& changes, const std::string& arithmetic = "") {
  const Result<Dims> values = run_cell(idle_cell(changes), arithmetic, {"output0", "output1"});
  REQUIRE(values.ok());
  return *values;
}

TEST_CASE("QUANTIZED_LSTM's hidden zero point and clips", "[protobuf]") {
  CHECK(output_and_cell({}) == Dims{54, 2048});
  CHECK(output_and_cell({{30, 256 + 5}}) == Dims{54, 2048});
  CHECK(output_and_cell({}, "hidden-zero-point-subtracted") == Dims{44, 2048});
  // A clip of 100.75 steps is cut to 100, and tanh(100 / 2048) / 2 is 3.1 / 128.
  CHECK(output_and_cell({{24, 100.75 / 2048}}) == Dims{8, 100});
  // A clip of less than one step leaves only the zero.
  CHECK(output_and_cell({{24, 1e-4}}) == Dims{5, 0});
  CHECK(output_and_cell({{24, 1e-4}}, "tiny-clip-ignored") == Dims{54, 2048});
  // A projection by -1, with no bias.
  CHECK(output_and_cell({{16, q8({1, 1}, {-128})}}) == Dims{-49, 2048});
  CHECK(output_and_cell({{16, q8({1, 1}, {-128})}, {25, 0.25}}) == Dims{-32, 2048});
}

TEST_CASE("QUANTIZED_LSTM shows its working", "[protobuf]") {
  // 64 * 10 + 6 = 646, by 2^-7 * 2^-7 / 2^-12 = 2^30 / 2^32. That is 161.5, which goes away from zero.
  const Args inputs = idle_cell({{1, q8({1, 1}, {10})}, {12, i32({1}, {6})}});
  const Result<Dims> values =
      run_cell(inputs, "",
               {"output0.input_gate_input_accumulator", "output0.input_gate_input_multiplier",
                "output0.input_gate_input_shift", "output0.input_gate_sum", "output0.forget_gate", "output0.hidden"});
  REQUIRE(values.ok());
  CHECK(*values == Dims{646, 1 << 30, 32, 162, 16384, 54});
}

TEST_CASE("QUANTIZED_LSTM takes the switches for roundings and multipliers", "[protobuf]") {
  const auto value = [](const Changes& changes, const std::string& arithmetic, const std::string& name) {
    const Result<Dims> values = run_cell(idle_cell(changes), arithmetic, {"output0.input_gate_" + name});
    REQUIRE(values.ok());
    return values->at(0);
  };
  // 5 / 4 rounds twice, to 3 and then 2.
  CHECK(value({{12, i32({1}, {5})}}, "", "sum") == 2);
  CHECK(value({{12, i32({1}, {5})}}, "rounding=single", "sum") == 1);
  CHECK(value({{12, i32({1}, {7})}}, "rounding=down", "sum") == 1);
  // (1 + 2^-15)^2 = 1 + 2^-14 + 2^-30, of which float32 drops the last term.
  const Changes near_one{{0, i8({1, 1}, {}, 1 + 0x1p-15)}, {1, q8({1, 1}, {}, 1 + 0x1p-15)}};
  CHECK(value(near_one, "", "input_multiplier") == (1 << 30) + (1 << 16));
  CHECK(value(near_one, "multiplier=binary64", "input_multiplier") == (1 << 30) + (1 << 16) + 1);
  CHECK(value(near_one, "multiplier=binary64,multiplier=16-bit", "input_multiplier") == (1 << 30) + (1 << 16));
}

TEST_CASE("QUANTIZED_LSTM has no result where Android has none", "[protobuf]") {
  const Arg peephole = q16({1});
  const Changes two_outputs{{5, q8({1, 2})},  {6, q8({1, 2})}, {7, q8({1, 2})}, {8, q8({1, 2})}, {16, q8({2, 1})},
                            {18, i8({1, 2})}, {9, peephole},   {10, peephole},  {11, peephole}};
  CHECK(run_cell(idle_cell(two_outputs), "", {}).ok());
  check_failure(run_cell(idle_cell(two_outputs), "peephole-stride", {}).status(), Verdict::unpredictable,
                {"run past the 1 units"});
  check_failure(run_cell(idle_cell(), "gate-scale-misread", {}).status(), Verdict::unpredictable,
                {"input_gate_scale", "expected a positive scale"});
  check_failure(try_model(omitting_a_bias(example_cell(), "12, 29,", "12, 33,"), {}, "android-cpu").status(),
                Verdict::unpredictable, {"projection_bias", "is omitted"});
}

TEST_CASE("QUANTIZED_LSTM's rules and overflows", "[protobuf]") {
  const auto refusal = [](const Changes& changes, const std::string& phrase, Verdict verdict = Verdict::invalid) {
    return Refusal{QUANTIZED_LSTM, idle_cell(changes), cell_outputs(), phrase, verdict};
  };
  const Arg no_weights = q8({1, 1}).omitted();
  check_refusals({
      refusal({{19, q16({1, 1}, {}, 0.001)}}, "expected a power of two"),
      refusal({{19, q16({1, 1}, {}, 0x1p-8)}}, "expected at most 2^-9"),
      refusal({{19, q16({1, 1}, {}, 0x1p-16)}}, "2^-15", Verdict::unsupported),
      refusal({{19, q16({2, 1})}}, "has shape [2, 1], expected [1, 1]"),
      refusal({{2, no_weights}}, "may not be omitted"),
      refusal({{5, no_weights}}, "expected both or neither"),
      refusal({{1, no_weights}, {5, no_weights}}, "which selects CIFG"),
      refusal({{10, q16({1})}}, "expected both or neither"),
      refusal({{23, q16({1})}}, "expected both or neither"),
      refusal({{8, q8({1, 2})}}, "must be the number of units"),
      refusal({{31, 0.0}}, "expected a positive scale"),
      refusal({{2, q8({1, 1}, {}, 1e38)}}, "overflows float32", Verdict::unpredictable),
      refusal({{2, q8({1, 1}, {1})}, {13, i32({1}, {INT32_MAX})}},
              "forget gate, element 0: the accumulator is 2147483711, outside int32. The bias, 2147483647, causes it",
              Verdict::unpredictable),
      // The factor is 2^-7 * 2^-7 / 2^-12 * 2^10 = 2^9 / 2.
      refusal({{3, q8({1, 1}, {}, 8)}, {14, i32({1}, {1 << 22})}}, "4194304 shifted left by 9", Verdict::unpredictable),
  });
}

TEST_CASE("QUANTIZED_16BIT_LSTM pairs its input with the recurrent weights") {
  const Arg weights = u8({1, 1}, {100}, 0x1p-6, 100);
  Args inputs{u8({1, 1}, {192}, 0x1p-7, 128)};
  inputs.insert(inputs.end(), 8, weights);
  inputs.insert(inputs.end(), 4, i32({1}, {}, 0x1p-13));
  inputs.insert(inputs.end(), {q16({1, 1}, {2048}), u8({1, 1}, {128}, 0x1p-7, 128)});
  // x = 1/2 meets a weight of 1, so c' = 1/2 + tanh(1/2) / 2 = 1497.2 / 2048, and h' = tanh(c') / 2 = 39.9 / 128.
  const Args outputs{q16({1, 1}, {1497}), u8({1, 1}, {168}, 0x1p-7, 128)};
  check_examples({{QUANTIZED_16BIT_LSTM, changed(inputs, {{7, u8({1, 1}, {164}, 0x1p-6, 100)}}), outputs}});
  check_refusals({
      {QUANTIZED_16BIT_LSTM, changed(inputs, {{0, u8({1, 1})}}), outputs, "expected 0.0078125 and 128"},
      {QUANTIZED_16BIT_LSTM, changed(inputs, {{4, u8({1, 1})}}), outputs, "like input_to_input_weights"},
      {QUANTIZED_16BIT_LSTM, changed(inputs, {{10, i32({1}, {}, 1)}}), outputs, "forget_gate_bias"},
      {QUANTIZED_16BIT_LSTM, changed(inputs, {{13, q16({1, 1}, {}, 0x1p-12)}}), outputs, "expected 2^-11"},
  });
}

}  // namespace
}  // namespace qref::test
