// QDQ groups that run as integer operations.
#include "notation.h"
#include "qref/arithmetic.h"
#include "support/catch.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::test::onnx_notation {
namespace {

// One operator between DequantizeLinear and QuantizeLinear. Its result is t, and the QuantizeLinear's is y.
struct Qdq {
  struct Operand {
    std::string tensors;  // The inputs of its DequantizeLinear, separated by ";". A single tensor has none.
    std::string attributes;
    std::string move;  // The type of an operator after the DequantizeLinear.
  };
  struct Step {
    std::string type;
    std::string tensors;  // Its inputs after the first.
    std::string attributes;
  };
  std::string type;
  std::string attributes;
  std::vector<Operand> operands;
  std::string encoding;  // The scale and zero point of y.
  std::vector<Step> tail;
  std::string more_fields;
  int opset = 21;

  // Every tensor is an initializer, named x0, x1 and so on.
  Model load() const {
    std::string fields;
    int count = 0;
    const auto declare = [&](const std::string& tensors) {
      std::string names;
      for (const std::string_view notation : split_words(tensors, ';')) {
        const std::string name = text("x{}", count++);
        fields += initializer(name, split_words(notation, ' ').at(0), raw_data(tensor(notation)));
        names += " " + name;
      }
      return names;
    };
    std::string reals;
    for (const Operand& operand : operands) {
      std::string names = operand.tensors == "_" ? " _" : declare(operand.tensors);
      const auto pass_through = [&](const std::string& operator_type, const std::string& its_attributes) {
        const std::string result = text(" {}{}", operator_type, count);
        fields += node(operator_type, std::exchange(names, result), result, its_attributes);
      };
      if (operand.tensors.find(';') != std::string::npos) pass_through("DequantizeLinear", operand.attributes);
      if (!operand.move.empty()) pass_through(operand.move, "");
      reals += names;
    }
    fields += node(type, reals, "t", attributes);
    std::string last = "t";
    for (const Step& step : tail) {
      const std::string inputs = last + declare(step.tensors);
      last += "t";
      fields += node(step.type, inputs, last, step.attributes);
    }
    const std::string parameters = declare(encoding);
    fields += node("QuantizeLinear", last + parameters, "y") + output("y");
    return unwrap(Model::parse(model(opset, fields + more_fields)));
  }

  static std::string raw_data(const Tensor& value) {
    std::string escaped;
    for (const char byte : pack(value)) escaped += text("\\{:03o}", static_cast<unsigned char>(byte));
    return text("raw_data: \"{}\"", escaped);
  }

  Interpreter run(const std::string& arithmetic) const {
    Interpreter interpreter = unwrap(Interpreter::create(load(), {.arithmetic = arithmetic}));
    interpreter.keep_all();
    unwrap(interpreter.run());
    return interpreter;
  }

  std::vector<FloatGroup> float_groups(const std::string& arithmetic) const {
    return unwrap(inspect_arithmetic(load(), arithmetic)).float_groups;
  }

  // `outcome` is the outputs, and after them y's accumulator if it has one.
  void check_values(std::string_view outcome, const std::string& arithmetic) const {
    const Interpreter interpreter = run(arithmetic);
    std::vector<Tensor> results = interpreter.outputs();
    if (const Result<Tensor> sum = interpreter.tensor("y.accumulator"); sum.ok()) results.push_back(*sum);
    check_outcome(results, outcome);
  }

  void check(std::string_view outcome, const std::string& arithmetic = "qdq=integer") const {
    CAPTURE(type, outcome, arithmetic);
    check_values(outcome, arithmetic);
    for (const FloatGroup& group : float_groups(arithmetic)) FAIL_CHECK(group.reason);
  }

  void check_floats(std::string_view outcome, const std::string& reason,
                    const std::string& arithmetic = "qdq=integer") const {
    CAPTURE(type, outcome, arithmetic);
    check_values(outcome, arithmetic);
    const std::vector<FloatGroup> groups = float_groups(arithmetic);
    REQUIRE(groups.size() == 1);
    CHECK(groups[0].type == type);
    CHECK_THAT(groups[0].reason, Catch::Contains(reason));
    CHECK_THAT(run(arithmetic).notes().back(), Catch::StartsWith("1 QDQ group stays in floats"));
  }
};

}  // namespace

TEST_CASE("qdq=integer runs a QDQ group as its QLinear operator", "[onnx]") {
  // As written this is f32(14.1 / 0.6) = 23.5, which rounds to 24. onnxruntime's QLinearAdd gives 23.
  const Qdq add{"Add", "", {{"u8[2] 1 1; f32[] 0.1"}, {"u8[1] 23; f32[] 0.7; u8[] 3"}}, "f32[] 0.6"};
  add.check("u8[2] 23 23");
  add.check("u8[2] 23 23", "qdq=integer@Add");
  add.check("u8[2] 24 24", "qdq=integer,qdq=literal@2");
  add.check("u8[2] 24 24", "");

  const Qdq::Operand x{"u8[1,1,3] 2 4 6; f32[] 0.5; u8[] 1"};  // 0.5, 1.5, 2.5
  const std::string y = "f32[] 1; i8[] 3";
  Qdq{"Mul", "", {x, {"u8[] 2; f32[] 1"}}, y}.check("i8[1,1,3] 4 6 8; i32[1,1,3] 2 6 10");
  Qdq{"GlobalAveragePool", "", {x}, y}.check("i8[1,1,1] 5; i32[1,1,1] 9");
  // AveragePool does not count what ceil_mode adds: the means are 1 and 2.5.
  Qdq{"AveragePool", "kernel_shape=[2] strides=[2] ceil_mode=1 count_include_pad=1", {x}, y}.check("i8[1,1,2] 4 6");
  Qdq{"MatMul", "", {x, {"i8[3,2] 1 0 0 1 0 1; f32[2] 1 2"}}, y}.check("i8[1,1,2] 3 11; i32[1,1,2] 1 8");

  const Qdq::Operand w{"i8[2,1,1] 1 -1; f32[2] 1 2", "axis=0"};
  const std::string_view convolved = "i8[1,2,3] 3 5 5 3 1 -1; i32[1,2,3] 1 3 5 0 -2 -4";
  Qdq{"Conv", "", {x, w, {"i32[2] 0 1; f32[2] 0.5 1", "axis=0"}}, y}.check(convolved);
  // A bias in any other units is rounded to the accumulator's.
  Qdq{"Conv", "", {x, w, {"i32[2] 0 8; f32[] 0.125"}}, y}.check(convolved);
  Qdq{"Conv", "", {x, w, {"f32[2] 0.2 0.7"}}, y}.check(convolved);
  // float32 cannot hold this one, 2^24 + 1.
  Qdq{"Gemm", "", {{"u8[1,1] 0; f32[] 1"}, {"i8[1,1] 0; f32[] 1"}, {"i32[1] 16777217; f32[] 1"}}, y}.check(
      "i8[1,1] 127; i32[1,1] 16777217");
  // The units are 2 and 4, in which 4 * 2 is 4 and 2.
  Qdq{"Gemm",
      "transB=1 alpha=2. beta=4.",
      {{"u8[1,1] 3; f32[] 1"}, {"i8[2,1] 1 1; f32[2] 1 2", "axis=0"}, {"f32[] 2"}},
      y}
      .check("i8[1,2] 17 23; i32[1,2] 7 5");
}

TEST_CASE("qdq=integer takes wide, narrow and mixed types", "[onnx]") {
  // 2 * 65535 * -32768 needs 33 bits. Over 2^18 it is -16383.75.
  Qdq{"MatMul", "", {{"u16[1,2] 65535 65535; f32[] 1"}, {"i16[2,1] -32768 -32768; f32[] 1"}}, "f32[] 262144; i16[] 0"}
      .check("i16[1,1] -16384; i64[1,1] -4294901760");
  Qdq{"Conv",
      "",
      {{"u16[1,1,2] 1000 0; f32[] 1; u16[] 300"}, {"i8[1,1,1] 3; f32[] 1"}, {"i32[1] 5; f32[] 1"}},
      "f32[] 2; i16[] 0"}
      .check("i16[1,1,2] 1052 -448; i64[1,1,2] 2105 -895");
  const Qdq::Operand x{"u8[1,2] 1 2; f32[] 1"};
  Qdq{"MatMul", "", {x, {"i4[2,1] -8 7; f32[] 1; i4[] -1"}}, "f32[] 1; i16[] 0"}.check("i16[1,1] 9; i32[1,1] 9");
  Qdq{"MatMul", "", {x, {"u2[2,1] 3 0; f32[] 1; u2[] 2"}}, "f32[] 1; i8[] 0", {}, "", 25}.check(
      "i8[1,1] -3; i32[1,1] -3");
  Qdq{"Sub", "", {x, {"i16[] -300; f32[] 0.5"}}, "f32[] 1; u16[] 7"}.check("u16[1,2] 158 159");
  Qdq{"Mul", "", {{"u16[1] 65535; f32[] 1"}, {"u16[1] 65535; f32[] 1"}}, "f32[] 131072; u16[] 0"}.check(
      "u16[1] 32767; i64[1] 4294836225");
  Qdq{"GlobalAveragePool", "", {{"u16[1,1,2] 65535 65531; f32[] 1"}}, "f32[] 1; u16[] 0"}.check(
      "u16[1,1,1] 65533; i64[1,1,1] 131066");
}

TEST_CASE("qdq=integer takes the other forms of a layer", "[onnx]") {
  // Each of two groups has two channels, whose scales are 1 and 2.
  Qdq{"ConvTranspose",
      "group=2",
      {{"i8[1,2,1] 1 10; f32[] 1"}, {"i8[2,2,2] 1 2 3 4 1 2 3 4; f32[2] 1 2"}, {"f32[4] 1 2 1 2"}},
      "f32[] 1"}
      .check("u8[1,4,2] 2 3 8 10 11 21 62 82; i32[1,4,2] 2 3 4 5 11 21 31 41");
  const Qdq::Operand x{"u8[1,2] 1 2; f32[] 1"};
  // The scales follow their axis through the Transpose.
  const Qdq::Operand w{"i8[2,2] 1 2 3 4; f32[2] 1 2", "axis=0", "Transpose"};
  Qdq{"MatMul", "", {x, w}, "f32[] 1"}.check("u8[1,2] 5 22; i32[1,2] 5 11");
  Qdq{"MatMul", "", {x, w}, "f32[] 1", {{"Add", "f32[2] 3 4"}}}.check("u8[1,2] 8 26; i32[1,2] 8 13");
  // From opset 29 a Gemm's A has any rank.
  Qdq{"Gemm", "", {{"u8[1,1,2] 1 2; f32[] 1"}, w}, "f32[] 1", {}, "", 29}.check("u8[1,1,2] 5 22; i32[1,1,2] 5 11");
  // A second QuantizeLinear, with the scale of the first operand.
  Qdq{"MatMul", "", {{"u8[1,2] 1 2; f32[] 0.5"}, w}, "f32[] 1", {}, node("QuantizeLinear", "t x1", "z") + output("z")}
      .check("u8[1,2] 2 11; u8[1,2] 5 22; i32[1,2] 5 11");
}

TEST_CASE("Groups that share an operator have an index each", "[onnx]") {
  const Qdq::Operand x{"u8[1,1] 2; f32[] 1"};
  const Qdq shared{"MatMul", "", {x, x}, "f32[] 1", {}, node("QuantizeLinear", "t x1", "z") + output("z")};
  const std::vector<SiteArithmetic> sites = unwrap(inspect_arithmetic(shared.load(), "qdq=integer")).sites;
  CHECK(sites.front().operation == 2);
  CHECK(sites.back().operation == 4);
}

TEST_CASE("qdq=integer clamps and moves a group's stored result", "[onnx]") {
  const std::vector<Qdq::Operand> operands{{"i8[1,1,3] -4 2 9; f32[] 1"}, {"i8[1,1,1] 1; f32[] 1"}};
  const std::string y = "f32[] 0.5; u8[] 10";
  Qdq{"Conv", "", operands, y, {{"Relu"}}}.check("u8[1,1,3] 10 14 28; i32[1,1,3] -4 2 9");
  // 6.25 is 12.5 steps, which rounds to even.
  const Qdq::Step clip{"Clip", "f32[] -1; f32[] 6.25"};
  Qdq{"Conv", "", operands, y, {clip}}.check("u8[1,1,3] 8 14 22; i32[1,1,3] -4 2 9");
  Qdq{"Conv", "", operands, "f32[] -0.5; u8[] 20", {{"Relu"}}}.check("u8[1,1,3] 20 16 2; i32[1,1,3] -4 2 9");
  Qdq{"Conv", "", operands, y, {{"Relu"}, {"MaxPool", "", "kernel_shape=[2]"}, {"Flatten"}}}.check(
      "u8[1,2] 14 28; i32[1,1,3] -4 2 9");
  Qdq{"Clip", "", {operands[0], {"f32[] -1"}, {"f32[] 6.25"}}, y}.check("u8[1,1,3] 8 14 22");
  // The unrounded value is in the result's layout, with its channels first.
  const Qdq two_channels{"Conv", "", {operands[0], {"i8[2,1,1] 1 2; f32[] 1"}}, y, {{"Relu"}}};
  CHECK(unwrap(two_channels.run("qdq=integer").tensor("y.unrounded")).shape() == Shape{1, 2, 3});
}

TEST_CASE("A group that only moves values scales them if their encoding changes", "[onnx]") {
  const Qdq::Operand x{"u8[2] 1 3; f32[] 0.5"};
  const Qdq concat{"Concat", "axis=0", {x, {"u8[2] 1 3; f32[] 1"}}, "f32[] 1"};
  concat.check("u8[4] 0 2 1 3");
  concat.check("u8[4] 1 2 1 3", "qdq=integer,rescale.rounding=single");
  // No multiplier touches a value that keeps its encoding.
  Qdq{"Identity", "", {{"i16[3] 7 14 -99; f32[] 0.1"}}, "f32[] 0.1; i16[] 0"}.check(
      "i16[3] 7 14 -99", "qdq=integer,multiplier=8-bit-truncated");
  Qdq{"Pad", "", {x, {"i64[2] 1 0"}}, "f32[] 0.5; u8[] 9"}.check("u8[3] 9 10 12");
  Qdq{"Pad", "", {x, {"i64[2] 1 0"}, {"f32[] 2"}}, "f32[] 0.5; u8[] 9"}.check("u8[3] 13 10 12");
}

TEST_CASE("A group with no QLinear rule has the bits of the float graph, at a site of its kind", "[onnx]") {
  const std::string type = GENERATE("i8", "u16");
  const Qdq::Operand x{type + "[1,2,2,2] 0 3 9 20 21 77 100 127; f32[] 0.03; " + type + "[] 40"};
  const std::string y = type == "i8" ? "f32[] 0.02; i8[] -5" : "f32[] 0.0001; u16[] 30000";
  const auto [qdq, kind] = GENERATE_COPY(table<Qdq, std::string>({
      {{"Sigmoid", "", {x}, y}, "saturating-curve"},
      {{"Tanh", "", {x}, y}, "saturating-curve"},
      {{"Elu", "alpha=0.7", {x}, y}, "saturating-curve"},
      {{"Gelu", "approximate=tanh", {x}, y}, "curve"},
      {{"HardSwish", "", {x}, y}, "curve"},
      {{"Exp", "", {x}, y}, "curve"},
      {{"HardSigmoid", "", {x}, y}, "activation"},
      {{"LeakyRelu", "alpha=0.3", {x}, y}, "activation"},
      {{"Relu", "", {x}, y}, "activation"},
      {{"Softmax", "axis=1", {x}, y}, "softmax"},
      {{"ReduceMean", "keepdims=0", {x, {"i64[1] -2"}}, y}, "mean"},
      {{"Resize", "mode=linear", {x, {"_"}, {"f32[4] 1 1 2 1.5"}}, y}, "resize"},
      {{"Resize", "", {x, {"_"}, {"f32[4] 1 1 2 1.5"}}, y}, "resize"},
      {{"MaxPool", "kernel_shape=[2,1]", {x}, y}, "rescale"},
      {{"Max", "", {x, {"i8[] 5; f32[] 0.07"}}, y}, "rescale"},
      {{"Where", "", {{"bool[2] 1 0"}, x, {"i8[] 5; f32[] 0.07"}}, y}, "rescale"},
      {{"Gather", "axis=1", {x, {"i64[] 1"}}, y}, "rescale"},
  }));
  CAPTURE(qdq.type, type);
  const Interpreter grouped = qdq.run("qdq=integer");
  CHECK(identical(grouped.outputs().at(0), qdq.run("").outputs().at(0)));
  CHECK(grouped.notes().empty());
  CHECK(grouped.sites().at(0).kind == kind);
  CHECK_FALSE(grouped.tensor("t").ok());
}

TEST_CASE("A described chip reaches averages, curves, Softmax and Resize", "[onnx]") {
  // The stored values average -0.5, and what they stand for 2.5.
  const Qdq::Operand x{"i8[1,1,2] -1 0; f32[] 1; i8[] -3"};
  const std::string y = "f32[] 1; i8[] -3";
  const std::string stored = "qdq=integer,average=stored,division=ties-up";
  Qdq{"ReduceMean", "keepdims=0", {x, {"i64[1] 2"}}, y}.check("i8[1,1] -1");
  Qdq{"ReduceMean", "keepdims=0", {x, {"i64[1] 2"}}, y}.check("i8[1,1] 0; i32[1,1] -1", stored);
  Qdq{"GlobalAveragePool", "", {x}, y}.check("i8[1,1,1] 0; i32[1,1,1] -1", stored);
  // The padding counts as the zero point: (-3 - 1) / 2.
  Qdq{"AveragePool", "kernel_shape=[2] pads=[1,0] count_include_pad=1", {x}, y}.check(
      "i8[1,1,2] -2 0; i32[1,1,2] -4 -1", stored);

  // Halfway between the knots e^0 and e^1 lies 1.859, where the curve has 1.649.
  const Qdq exp{"Exp", "", {{"i16[1] 64; f32[] 0.0078125"}}, "f32[] 0.001; i16[] 0"};
  exp.check("i16[1] 1649");
  exp.check("i16[1] 1859", "qdq=integer,curve=interpolated");

  // QLinearSoftmax takes 1 / 0.0099 for 101 steps, and half of that rounds to even.
  const Qdq softmax{"Softmax", "", {{"u8[2] 7 7; f32[] 1"}}, "f32[] 0.0099"};
  softmax.check("u8[2] 51 51");
  softmax.check("u8[2] 50 50", "qdq=integer,softmax=onnxruntime");
  softmax.check("u8[2] 50 50", "onnxruntime");

  const Qdq resize{"Resize",
                   "mode=linear coordinate_transformation_mode=asymmetric",
                   {{"u8[1,1,1,2] 0 1; f32[] 1"}, {"_"}, {"f32[4] 1 1 1 2"}},
                   "f32[] 1"};
  resize.check("u8[1,1,1,4] 0 0 1 1");
  resize.check("u8[1,1,1,4] 0 1 1 1; i32[1,1,1,4] 0 2097152 4194304 4194304", "qdq=integer,bilinear=11-bit");
}

TEST_CASE("A group that stays in floats says why", "[onnx]") {
  const Qdq::Operand x{"u8[1,2] 1 2; f32[] 1"};
  const Qdq::Operand w{"i8[2,1] 3 4; f32[] 1"};
  const std::string y = "f32[] 1";
  Qdq{"MatMul", "", {x, w}, "f32[] 1; u4[] 0"}.check_floats("u4[1,1] 11", "stored as uint4");
  Qdq{"MatMul", "", {x, {"f32[2,1] 3 4"}}, y}.check_floats("u8[1,1] 11", "input 1 does not come from");
  Qdq{"MatMul", "", {{"u8[1,2] 1 2; f32[2] 1 2"}, w}, y}.check_floats("u8[1,1] 19",
                                                                      "input 0 has a scale for each index of axis 1");
  Qdq{"MatMul", "", {x, {"i8[2,1] 3 4; f32[2] 1 2", "axis=0"}}, y}.check_floats("u8[1,1] 19", "each output channel");
  Qdq{"MatMul", "", {x, {"i8[2,1] 3 4; f32[2,1] 1 2", "block_size=1"}}, y}.check_floats("u8[1,1] 19", "each block");
  Qdq{"MatMul", "", {x, w}, y, {}, output("t")}.check_floats("u8[1,1] 11; f32[1,1] 11", "\"t\" is an output");
  Qdq{"MatMul", "", {x, w}, y, {{"Abs"}}}.check_floats("u8[1,1] 11", "no QuantizeLinear");
  Qdq{"MatMul", "", {x, w}, y, {{"Add", "f32[2] 1 2"}}}.check_floats("u8[1,2] 12 13", "one value for each column");
  Qdq{"Gemm", "", {{"u8[2] 1 2; f32[] 1"}, w}, y, {}, "", 29}.check_floats("u8[1] 11", "is a vector");
  Qdq{"Div", "", {x, x}, y}.check_floats("u8[1,2] 1 1", "no integer form");
  Qdq{"Max", "", {x, x}, "f32[] -1; u8[] 9"}.check_floats("u8[1,2] 8 7", "expected a positive one");
}

TEST_CASE("A group that is asked to stay literal is not worth a note", "[onnx]") {
  const Qdq multiply{"Mul", "", {{"u8[1] 3; f32[] 1"}, {"u8[1] 2; f32[] 1"}}, "f32[] 1"};
  for (const char* arithmetic : {"qdq=integer,multiply.qdq=literal", "qdq=integer,qdq=literal@Mul"}) {
    multiply.check("u8[1] 6", arithmetic);
    for (const std::string& note : multiply.run(arithmetic).notes()) CHECK_THAT(note, !Catch::Contains("floats"));
  }
  multiply.check("u8[1] 6; i32[1] 6", "qdq=integer,add.qdq=literal");
}

TEST_CASE("The preset onnxruntime forms the groups that onnxruntime forms", "[onnx]") {
  const Qdq::Operand x{"u8[1,1,1] 3; f32[] 1"};
  const Qdq::Operand w{"i8[1,1,1] 2; f32[] 1"};
  const std::string preset = "onnxruntime";
  Qdq{"Conv", "", {x, w}, "f32[] 1", {{"Relu"}}}.check("u8[1,1,1] 6; i32[1,1,1] 6", preset);
  Qdq{"Conv", "", {x, w}, "f32[] 1; u8[] 1", {{"Relu"}}}.check_floats("u8[1,1,1] 7", "keeps the Relu", preset);
  Qdq{"Conv", "", {w, w}, "f32[] 1; i8[] 0"}.check_floats("i8[1,1,1] 4", "types", preset);
  Qdq{"Sub", "", {x, x}, "f32[] 1"}.check_floats("u8[1,1,1] 0", "no integer kernel", preset);
  Qdq{"Conv", "", {x, w, {"i32[1] 5; f32[] 2"}}, "f32[] 1"}.check_floats("u8[1,1,1] 16", "its scale", preset);
  // QGemm never reads the scale of its bias. The second sum wraps.
  Qdq{"Gemm", "", {{"u8[1,1] 3; f32[] 1"}, {"i8[1,2] 2 2; f32[] 1"}, {"i32[2] 5 2147483647; f32[] 2"}}, "f32[] 1"}
      .check("u8[1,2] 11 0; i32[1,2] 11 -2147483643", preset);
}

TEST_CASE("bias=fused reaches an Add of a constant to dequantized sums", "[onnx]") {
  // 4097 * 4097 = 2^24 + 8193, which float32 rounds to 2^24 + 8192 unless the sum is fused.
  const Qdq layer{"Add", "", {{"i32[1] 4098; f32[] 4097; i32[] 1"}, {"f32[] -16785408"}}, "f32[] 1"};
  layer.check("u8[1] 0", "");
  layer.check("u8[1] 1", "bias=fused");
  Qdq{"Add", "", {{"f32[] -16785408"}, {"i32[2] 4097 4097; f32[2] 4097 1", "axis=0"}}, "f32[] 1"}.check("u8[2] 1 0",
                                                                                                        "bias=fused");

  // Such a model is regrouped as it is loaded, which must not hide an operator that qref lacks.
  const std::string fields = input("x", "i32[1]") + initializer("s", "f32[]", "float_data: 1") +
                             node("DequantizeLinear", "x s", "d") + node("Add", "d s", "e") +
                             node("StringNormalizer", "e", "y") + output("y");
  CHECK(Model::parse(model(21, fields)).status().verdict == Verdict::unsupported);
}

}  // namespace qref::test::onnx_notation
