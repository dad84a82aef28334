// The recurrent operators.
#include <cmath>

#include "loaders/tflite/models.h"
#include "qref/model.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test {
namespace {

using Reals = std::vector<double>;

TEST_CASE("An RNN's state lasts from run to run") {
  TfliteModel file;
  file.add("RNN",
           {file.input("x", float32, {1, 1}), file.constant(floats(float32, {1, 1}, {2})),
            file.constant(floats(float32, {1, 1}, {-0.5})), file.constant(floats(float32, {1}, {1})),
            file.variable("h", float32, {1, 1})},
           {file.output("y", float32)}, "fused_activation_function: RELU");
  const Result<Model> model = Model::parse(file.bytes());
  REQUIRE(model.ok());
  Result<Interpreter> interpreter = Interpreter::create(*model);
  REQUIRE(interpreter.ok());
  REQUIRE(interpreter->set_input("x", floats(float32, {1, 1}, {3})).ok());
  for (const double expected : {7.0, 3.5, 5.25}) {  // h' = 7 - h / 2
    REQUIRE(interpreter->run().ok());
    CHECK(floats_of(*interpreter->tensor("y")) == Reals{expected});
  }
}

TEST_CASE("A dynamic-range RNN quantizes its input and its state") {
  // x = (127, 0.4) has the scale 1, and becomes (127, 0). The first step passes that on, plus the bias of (0, 0.6).
  // The second has no input, and the state becomes (127, 1). Dequantized weights would give 1 and 1.6.
  const ElementType type = GENERATE(int8, uint8);
  TfliteModel model;
  const Dim identity = model.constant(integers(type, {2, 2}, {2, 0, 0, 2}), scaled(0.5));
  model.add("UNIDIRECTIONAL_SEQUENCE_RNN",
            {model.input("x", float32, {1, 2, 2}), identity, identity, model.constant(floats(float32, {2}, {0, 0.625})),
             model.variable("h", float32, {1, 2})},
            {model.output("y", float32)}, "time_major: false");
  const auto y = run_model(model.bytes(), {{"x", floats(float32, {1, 2, 2}, {127, 0.4, 0, 0})}});
  CHECK(floats_of(y[0]) == Reals{127, 0.625, 127, 1.625});
}

TEST_CASE("The backward direction reads an auxiliary input that has no weights") {
  TfliteModel model;
  const Dim one = model.constant(floats(float32, {1, 1}, {1}));
  const Dim bias = model.constant(floats(float32, {1}, {0}));
  const Dim backward = model.variable("backward", float32, {1, 1});
  model.add("BIDIRECTIONAL_SEQUENCE_RNN",
            {model.input("x", float32, {3, 1, 1}), one, one, bias, model.variable("forward", float32, {1, 1}), one, one,
             bias, backward, model.constant(floats(float32, {3, 1, 1}, {10, 20, 40})), -1, -1},
            {model.output("y", float32)}, "time_major: true, merge_outputs: true");
  model.list_output(backward);
  const auto y = run_model(model.bytes(), {{"x", floats(float32, {3, 1, 1}, {1, 2, 4})}});
  CHECK(floats_of(y[0]) == Reals{1, 70, 3, 60, 7, 40});  // Running sums, from each end.
  CHECK(floats_of(y[1]) == Reals{70});
}

TEST_CASE("The BASIC LSTM has its gates in the order i, g, f, o") {
  TfliteModel model;
  model.add("LSTM",
            {model.input("x", float32, {1, 1}), model.constant(floats(float32, {1, 1}, {0.5})),
             model.constant(floats(float32, {4, 2}, {1, 0, 0, 1, -1, 0, 0, 4})),
             model.constant(floats(float32, {4}, {0, 0, 0, 1})), model.constant(floats(float32, {1, 1}, {3}))},
            {model.output("h", float32), model.output("c", float32), model.output("inputs", float32),
             model.output("sums", float32)},
            "kernel_type: BASIC, fused_activation_function: TANH");
  const auto y = run_model(model.bytes(), {{"x", floats(float32, {1, 1}, {2})}});
  const auto logistic = [](double v) { return 1 / (1 + std::exp(-v)); };
  const double cell = logistic(2) * std::tanh(0.5) + logistic(-2) * 3;
  CHECK(floats_of(y[0])[0] == Approx(logistic(3) * std::tanh(cell)));
  CHECK(floats_of(y[1])[0] == Approx(cell));
  CHECK(floats_of(y[2]) == Reals{2, 0.5});
  CHECK(floats_of(y[3]) == Reals{2, 0.5, -2, 3});
}

/// An integer sequence LSTM on one input, whose gate sums are x times the gate's weight, in units of 2^-12.
/// Its outputs are the sequence and the last cell state, which has the scale 2^-12.
struct IntegerLstm {
  ElementType type = int8;
  Dims weights;  ///< Of i, f, g and o, for each unit.
  Dim units = 1;
  bool has_peepholes_and_projection = false;  ///< Then there is one output, and the forget gate's peepholes are large.
  Dim intermediates = 5;
  std::string options = "time_major: true";

  Result<std::vector<Tensor>> run(const Shape& shape, const Dims& x, const std::string& arithmetic = {}) const {
    const Dim outputs = has_peepholes_and_projection ? 1 : units;
    const Dim batch = shape[options.starts_with("time_major: true") ? 1 : 0];
    const float output_scale = type == int8 ? 0x1p-7F : 0x1p-15F;
    TfliteModel model;
    const auto filled = [&](ElementType of, const Shape& extents, Dim value, float scale) {
      return model.constant(integers(of, extents, Dims(element_count(extents), value)), scaled(scale));
    };
    Dims inputs(20, -1);
    inputs[0] = model.input("x", type, shape, scaled(0x1p-6F));
    for (Dim gate = 0; gate < 4; ++gate) {
      inputs[1 + gate] = filled(int8, {units, 1}, weights[gate], 0x1p-6F);
      inputs[5 + gate] = filled(int8, {units, outputs}, 0, 0x1p-6F);
      inputs[12 + gate] = filled(type == int8 ? int32 : int64, {units}, 0, 0x1p-12F);
    }
    if (has_peepholes_and_projection) {
      inputs[9] = inputs[11] = filled(int16, {units}, 0, 1);
      inputs[10] = filled(int16, {units}, 100, 1);
      inputs[16] = filled(int8, {outputs, units}, 1, 1);
    }
    inputs[18] = model.variable("h", type, {batch, outputs}, scaled(output_scale));
    inputs[19] = model.variable("c", int16, {batch, units}, scaled(0x1p-12F));
    const Dims scales(intermediates, model.result("hidden", int8, scaled(0x1p-7F)));
    model.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, {model.output("y", type, scaled(output_scale))}, options,
              text("intermediates: {}", scales));
    model.list_output(inputs[19]);
    return try_model(model.bytes(), {{"x", integers(type, shape, x)}}, arithmetic);
  }

  Dims last_cell(const Shape& shape, const Dims& x, const std::string& arithmetic = {}) const {
    const auto results = run(shape, x, arithmetic);
    INFO(results.status().reason);
    REQUIRE(results.ok());
    return integers_of(results->at(1));
  }
};

TEST_CASE("The integer LSTMs carry their state through a sequence") {
  // i = f = o = 1/2 and g = tanh(1/2) = 15143 / 2^15, which adds 15143 / 16 = 946.4 steps to half of the cell.
  // Then h = tanh(c) / 2, which for 946, 1419 and 1656 steps is 14.52, 21.32 and 24.55 steps of 2^-7.
  const std::string arithmetic = GENERATE("", "tflite-micro");
  const auto results = IntegerLstm{.weights = {0, 0, 32, 0}}.run({3, 1, 1}, {64, 64, 64}, arithmetic);
  REQUIRE(results.ok());
  CHECK(integers_of(results->at(0)) == Dims{15, 21, 25});
  CHECK(integers_of(results->at(1)) == Dims{1656});
}

TEST_CASE("TFLite Micro's LSTM takes int16 values, and needs no intermediates") {
  const IntegerLstm wide{.type = int16, .weights = {0, 0, 2, 0}, .intermediates = 0};
  CHECK(wide.last_cell({1, 1, 1}, {1024}) == Dims{946});

  const IntegerLstm narrow{.weights = {0, 0, 32, 0}, .intermediates = 0};
  CHECK(narrow.last_cell({1, 1, 1}, {64}, "table-lstm") == Dims{946});
  check_failure(narrow.run({1, 1, 1}, {64}).status(), Verdict::invalid, {"no intermediates", "tflite-micro"});
  check_failure(IntegerLstm{.weights = {0, 0, 0, 0}, .intermediates = 12}.run({1, 1, 1}, {0}).status(),
                Verdict::unsupported, {"12 intermediates"});
}

TEST_CASE("A cell clip is cut to whole steps, the same on both sides") {
  // 0.1 is 409.6 steps, and the cell would be 946 or -946.
  const std::string arithmetic = GENERATE("", "tflite-micro");
  const IntegerLstm lstm{.weights = {0, 0, 32, 0}, .options = "time_major: true, cell_clip: 0.1"};
  CHECK(lstm.last_cell({1, 2, 1}, {64, -64}, arithmetic) == Dims{409, -409});
}

TEST_CASE("A cell clip of less than one step is no clip in LiteRT, and clips to 0 in TFLite Micro") {
  const IntegerLstm lstm{.weights = {0, 0, 32, 0}, .options = "time_major: true, cell_clip: 0.0001"};
  CHECK(lstm.last_cell({1, 1, 1}, {64}) == Dims{946});
  CHECK(lstm.last_cell({1, 1, 1}, {64}, "tflite-micro") == Dims{0});
  CHECK(lstm.last_cell({1, 1, 1}, {64}, "tflite-micro,tiny-clip-ignored") == Dims{946});
}

TEST_CASE("LiteRT's peepholes reach as many cells as there are outputs") {
  // After one step each cell holds 946. Where the peephole reaches, f saturates at logistic(8) and all of that is kept.
  IntegerLstm lstm{.weights = {0, 0, 32, 0}, .units = 2, .has_peepholes_and_projection = true};
  const Dims x(4, 64);
  CHECK(lstm.last_cell({2, 2, 1}, x, "peephole-stride=off") == Dims{1892, 1892, 1892, 1892});
  CHECK(lstm.last_cell({2, 2, 1}, x) == Dims{1892, 1892, 1419, 1419});
  lstm.options = "time_major: false";  // Each row is then a batch of its own.
  CHECK(lstm.last_cell({2, 2, 1}, x) == Dims{1892, 1419, 1892, 1419});
}

/// Two SVDFs of one filter, which share its memory of two slots. Gives both outputs and the memory.
std::vector<Tensor> svdf_twice(const Operand& time_weights, const Scaled& memory, float output_scale, Dim bias, Dim x) {
  TfliteModel model;
  const Dims inputs{
      model.input("x", int8, {1, 1}, scaled(1, -3)), model.constant(integers(int8, {1, 1}, {127}), scaled(1)),
      model.constant(time_weights.value, time_weights.quantization), model.constant(integers(int32, {1}, {bias})),
      model.variable("memory", time_weights.value.type(), {1, 2}, memory)};
  for (const char* name : {"first", "second"})
    model.add("SVDF", inputs, {model.output(name, int8, scaled(output_scale))},
              "rank: 1, fused_activation_function: RELU");
  model.list_output(inputs[4]);
  return run_model(model.bytes(), {{"x", integers(int8, {1, 1}, {x})}});
}

TEST_CASE("The integer SVDF's sum wraps, and it applies no RELU") {
  // The response is 130 * 127 * 4, which saturates to 32767. One term and the bias are 2^30 + 2^27, or 72 * 2^24.
  // With both terms the sum is 2^31 + 2^27 - 65535, which wraps to -120.004 * 2^24.
  const auto y =
      svdf_twice({integers(int16, {1, 2}, {32767, 32767}), scaled(4)}, scaled(0.25), 0x1p24F, (1 << 27) + 65535, 127);
  CHECK(integers_of(y[0]) == Dims{72});
  CHECK(integers_of(y[1]) == Dims{-120});
  CHECK(integers_of(y[2]) == Dims{32767, 32767});
}

TEST_CASE("An int8 memory wraps when it gets its zero point") {
  // The response is 127, and 127 + 10 wraps to -119, which stands for -129. The memory starts at its zero point.
  const auto y = svdf_twice({integers(int8, {1, 2}, {1, 2}), scaled(1)}, scaled(1, 10), 3, 0, -2);
  CHECK(integers_of(y[0]) == Dims{-86});
  CHECK(integers_of(y[1]) == Dims{-128});
  CHECK(integers_of(y[2]) == Dims{-119, -119});
}

}  // namespace
}  // namespace qref::test
