// The recurrent, region and suppression operators.
#include "notation.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test::onnx_notation {
namespace {

/// Arbitrary values: element i is ((7 i^2 + 37 i + 101 seed) mod 129 - 64) * step.
Tensor pattern(const Shape& shape, Dim seed, ElementType type = float32, double step = 1.0 / 64) {
  std::vector<double> values;
  for (const Dim i : iota(element_count(shape)))
    values.push_back(((7 * i * i + 37 * i + 101 * seed) % 129 - 64) * step);
  return floats(type, shape, values);
}

/// The node's output that `outputs` calls y. Absent inputs are omitted.
Result<std::vector<Tensor>> run_node(std::string_view type, std::string_view attributes,
                                     const std::vector<Tensor>& inputs, std::string_view outputs, int opset = 16) {
  Bindings bindings;
  std::string names;
  std::string declarations;
  for (const Tensor& value : inputs) {
    const std::string name = value ? text("x{}", bindings.size()) : "_";
    names += name + " ";
    if (!value) continue;
    bindings[name] = value;
    declarations += input(name, to_string(value.type()));
  }
  const std::string graph = node(type, names, outputs, attributes) + declarations + output("y");
  return try_model(model(opset, graph, "opset_import { domain: 'com.microsoft' version: 1 }"), bindings);
}

/// 3 steps, of which the second row runs 2, with 2 inputs and 2 units.
std::vector<Tensor> recurrent_inputs(Dim gates, Dim directions = 1) {
  std::vector<Tensor> inputs{pattern({3, 2, 2}, 1),
                             pattern({directions, 2 * gates, 2}, 2),
                             pattern({directions, 2 * gates, 2}, 3),
                             pattern({directions, 4 * gates}, 4),
                             tensor("i32[2] 3 2"),
                             pattern({directions, 2, 2}, 5)};
  if (gates == 4) inputs.insert(inputs.end(), {pattern({directions, 2, 2}, 6), pattern({directions, 6}, 7)});
  return inputs;
}

// Each step was worked in 200-bit arithmetic with mpmath, and rounded to float32.
TEST_CASE("The example RNN gives the correctly rounded steps") {
  check_outcome(try_model(contents_of(testdata("rnn.onnx.textproto"))),
                "f32[3,2,2,2] 0.6709671 0.7340715 -0.1853332 0.59637356 -0.6649592 0.042224467 -0.44992214 0.98680234 "
                "0.034763508 -0.49483243 0.78732437 0.7037475 0.31066027 0.39849603 -0.8298019 -0.7615942 "
                "-0.29243356 0.22271515 0 0 0.031239832 0.9297103 0 0; "
                "f32[2,2,2] -0.29243356 0.22271515 0.78732437 0.7037475 -0.6649592 0.042224467 -0.44992214 0.98680234");
}

// The expected values in the next two tests are those of onnxruntime 1.32 on one thread.
TEST_CASE("ONNX RNN, GRU and LSTM reach the same last state as onnxruntime") {
  const auto check = [](std::string_view type, std::string_view attributes, const std::vector<Tensor>& inputs,
                        std::string_view y_h) {
    CAPTURE(type, attributes);
    check_outcome(run_node(type, text("hidden_size=2 {}", attributes), inputs, "_ y"), y_h);
  };
  check("RNN", "direction=reverse activations=['Softsign'] clip=0.75", recurrent_inputs(1),
        "~f32[1,2,2] -0.3581699 -0.4285714 -0.3542224 -0.42689");
  check("GRU", "", recurrent_inputs(3), "~f32[1,2,2] -0.5336775 0.7097178 -0.5047471 0.567844");
  check("GRU", "direction=bidirectional linear_before_reset=1", recurrent_inputs(3, 2),
        "~f32[2,2,2] -0.5602239 0.6438175 -0.5122202 0.5150607 0.4599552 -0.351659 0.3702488 -0.06886762");
  check("GRU",
        "direction=bidirectional activations=['hardsigmoid','Softplus','Affine','ScaledTanh'] "
        "activation_alpha=[0.25,0.125,1.5] activation_beta=[0.375,0.5,0.75]",
        recurrent_inputs(3, 2),
        "~f32[2,2,2] 0.2875805 2.129096 0.3080948 1.726951 0.4961907 0.01294497 0.5332482 0.05485151");
  check("LSTM", "", recurrent_inputs(4), "~f32[1,2,2] 0.3446291 -0.1810352 0.2970169 -0.2247453");
  check("LSTM", "direction=reverse input_forget=1 clip=0.5", recurrent_inputs(4),
        "~f32[1,2,2] 0.2647768 -0.07161947 0.1755942 -0.07200839");
  check("LSTM", "activations=['HardSigmoid','Elu','LeakyRelu']", recurrent_inputs(4),
        "~f32[1,2,2] 0.5042318 -0.001355065 0.4102382 -0.001500983");

  std::vector<Tensor> quantized = recurrent_inputs(4);
  quantized[1] = pattern({1, 2, 8}, 2, int8, 1);
  quantized[2] = pattern({1, 2, 8}, 3, int8, 1);
  quantized[4] = {};
  quantized.insert(quantized.end(), {tensor("f32[1] 0.015625"), tensor("i8[1] 3"),
                                     floats(float32, {1, 8}, std::vector(8, 0x1p-7)), integers(int8, {1, 8}, Dims(8))});
  check("com.microsoft.DynamicQuantizeLSTM", "", quantized, "~f32[1,2,2] 0.2932854 0.03652872 0.3478909 0.08899496");
  quantized[8] = tensor("f32[2] 1 1");
  check("com.microsoft.DynamicQuantizeLSTM", "", quantized, "invalid: expected [1] or [1, 8]");
}

TEST_CASE("ONNX RoiAlign and MaxRoiPool agree with onnxruntime, inside and outside the image") {
  const Tensor image = pattern({2, 1, 4, 5}, 1);
  const auto align = [&](std::string_view attributes, int opset = 16) {
    return run_node("RoiAlign", text("output_width=3 spatial_scale=0.5 {}", attributes),
                    {image, tensor("f32[2,4] 0.5 1 6 5 -5 4 13 4.5"), tensor("i64[2] 1 0")}, "y", opset);
  };
  const std::string unshifted = "~f32[2,1,1,3] 0.5664063 0.04492174 -0.336263 -0.4166667 -0.2083333 0.1770833";
  check_outcome(align(""), "~f32[2,1,1,3] 0.2293295 0.5668945 -0.4669597 -0.15625 -0.242513 0.1064453");
  check_outcome(align("mode=max sampling_ratio=2"),
                "~f32[2,1,1,3] 0.375 0.3849284 0.08056641 0.06835938 0.06445312 0.1743164");
  check_outcome(align("coordinate_transformation_mode=output_half_pixel"), unshifted);
  check_outcome(align("", 10), unshifted);
  check_outcome(run_node("MaxRoiPool", "pooled_shape=[2,2] spatial_scale=0.5",
                         {image, tensor("f32[2,5] 1 1 1 6 5 0 -9 4 3 9")}, "y"),
                "f32[2,1,2,2] 0.859375 0.0625 0.65625 0.375 0 0.015625 0 0");
}

TEST_CASE("ONNX recurrent operators' conventions and rules") {
  check_nodes({
      // h' = x + 2 h. A row of no steps gives 0, not its initial state.
      ("RNN@14 activations=['Relu'] layout=1 | f32[2,2,1] 1 3 5 7; f32[1,1,1] 1; f32[1,1,1] 2; "
       "_; i32[2] 2 0; f32[2,1,1] 1 9 -> f32[2,2,1,1] 3 9 0 0; f32[2,1,1] 9 0"),
      ("RNN@14 activations=['ThresholdedRelu','Tanh'] | f32[2,1,1] 1 -0.5; f32[1,1,1] 1; f32[1,1,1] 1 "
       "-> f32[2,1,1,1] 1 0"),
      // The state passes on as float32, which drops 2^-30 from 1, and holds the 2049 that float16 lacks.
      ("RNN@14 activations=['Relu'] | f32[3,1,1] 1 9.313225746154785e-10 -1; f32[1,1,1] 1; f32[1,1,1] 1 "
       "-> f32[3,1,1,1] 1 1 0"),
      ("RNN@14 activations=['Relu'] | f64[3,1,1] 1 9.313225746154785e-10 -1; f64[1,1,1] 1; f64[1,1,1] 1 "
       "-> f64[3,1,1,1] 1 1.0000000009313226 9.313225746154785e-10"),
      "RNN@14 activations=['Relu'] | f16[3,1,1] 2048 1 1; f16[1,1,1] 1; f16[1,1,1] 1 -> f16[3,1,1,1] 2048 2048 2050",
      "RNN@14 | f32[0,1,1]; f32[1,1,1] 1; f32[1,1,1] 1 -> f32[0,1,1,1]; f32[1,1,1] 0",
      ("RNN@14 | f32[1,1,1] 1; f32[1,1,1] 1; f32[1,1,1] 1; _; i32[1] 2 "
       "-> invalid: sequence 0 has length 2, expected 0 to 1"),
      "RNN@14 | f32[1,1] 1; f32[1,1,1] 1; f32[1,1,1] 1 -> invalid: expected rank 3",
      "RNN@14 activations=['Cosine'] | f32[1,1,1] 1; f32[1,1,1] 1; f32[1,1,1] 1 -> invalid: expected one of Relu, Tanh",
      "RNN@14 clip=-1. | f32[1,1,1] 1; f32[1,1,1] 1; f32[1,1,1] 1 -> invalid: clip is -1",
      "RNN@14 layout=2 | f32[1,1,1] 1; f32[1,1,1] 1; f32[1,1,1] 1 -> invalid: layout is 2",
      "GRU@14 activations=['Relu'] | f32[1,1,1] 1; f32[1,1,1] 1; f32[1,1,1] 1 -> invalid: has 1 names, expected 2",
      "LSTM@14 | f32[1,1,1] 1; f32[1,1,1] 1; f32[1,1,1] 1 -> invalid: W has shape [1, 1, 1], expected [1, 4, 1]",
  });
}

TEST_CASE("ONNX NonMaxSuppression, and the region operators' rules") {
  check_nodes({
      // Box 1, given by its other corners, is 3/4 of box 0. Only an overlap above the threshold suppresses.
      ("NonMaxSuppression@11 | f32[1,2,4] 0 0 4 4 4 3 0 0; f32[1,2,2] 1 2 2 1; i64[1] 9; f32[1] 0.5 "
       "-> i64[2,3] 0 0 1 0 1 0"),
      ("NonMaxSuppression@11 | f32[1,2,4] 0 0 4 4 4 3 0 0; f32[1,1,2] 1 2; i64[1] 9; f32[1] 0.75 "
       "-> i64[2,3] 0 0 1 0 0 0"),
      ("NonMaxSuppression@11 center_point_box=1 | f32[1,2,4] 2 2 4 4 2 2 4 3; f32[1,1,2] 1 2; i64[1] 9; f32[1] 0.5 "
       "-> i64[1,3] 0 0 1"),
      // Of equal scores the first is taken.
      "NonMaxSuppression@11 | f32[1,3,4] 0 0 1 1 2 2 3 3 4 4 5 5; f32[1,1,3] 1 1 2; i64[1] 2 -> i64[2,3] 0 0 2 0 0 0",
      "NonMaxSuppression@11 | f32[2,1,4] 0 0 1 1 0 0 1 1; f32[2,1,1] 1 2; i64[1] 1; _; f32[1] 1 -> i64[1,3] 1 0 0",
      "NonMaxSuppression@11 | f32[1,1,4] 0 0 1 1; f32[1,1,1] 1 -> i64[0,3]",
      "NonMaxSuppression@11 | f32[1,1,4] 0 0 1 1; f32[1,1,1] 1; _; f32[1] 2 -> invalid: iou_threshold is 2",
      "RoiAlign@16 | f64[1,1,1,2] 0 8; f64[2,4] 0.25 0 1.25 1 1 1 1 1; i64[2] 0 0 -> f64[2,1,1,1] 2 0",
      "RoiAlign@16 | f32[1,1,1,1] 1; f32[1,4] 0 0 inf 1; i64[1] 0 -> unpredictable: not finite",
      "RoiAlign@16 | f32[1,1,1,1] 1; f32[1,4] -3e38 0 3e38 1; i64[1] 0 -> unsupported: samples",
      "RoiAlign@16 output_width=0 | f32[1,1,1,1] 1; f32[1,4] 0 0 1 1; i64[1] 0 -> invalid: at least 1 x 1",
      "MaxRoiPool@1 pooled_shape=[1,1] | f32[1,1,1,1] 1; f32[1,5] 1 0 0 1 1 -> invalid: batch index 1",
  });
}

}  // namespace
}  // namespace qref::test::onnx_notation
