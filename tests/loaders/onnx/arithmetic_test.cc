// Operators that compute. Each expected value is worked from the formula in ONNX's operator documentation.
#include "notation.h"
#include "support/catch.h"

namespace qref::test::onnx_notation {

TEST_CASE("ONNX QuantizeLinear and DequantizeLinear", "[onnx]") {
  check_nodes({
      // x / 2 = 0.5 1.5 2.5 500 -500: ties go to even before the odd zero point is added.
      "QuantizeLinear@10 | f32[6] 1 3 5 1000 -1000 nan; f32[] 2; u8[] 1 -> u8[6] 1 3 3 255 0 0",
      "QuantizeLinear@10 | i32[2] 7 -7; f32[1] 2 -> u8[2] 4 0",
      "QuantizeLinear@19 | i32[2] 7 5; i32[] 2 -> u8[2] 4 2",
      "QuantizeLinear@13 axis=0 | f32[2,2] 2 4 2 4; f32[2] 1 2; i8[2] 0 -1 -> i8[2,2] 2 4 0 1",
      "QuantizeLinear@21 block_size=2 output_dtype=22 | f32[1,3] 4 9 -12; f32[1,2] 1 4 -> i4[1,3] 4 7 -3",
      "QuantizeLinear@25 output_dtype=26 | f32[3] -9 -1 9; f32[] 1 -> i2[3] -2 -1 1",
      // float16 has only even numbers from 2048 on, and 2049 is a tie.
      "QuantizeLinear@23 precision=10 output_dtype=5 | f32[1] 2049; f32[] 1 -> i16[1] 2048",
      "QuantizeLinear@24 output_dtype=5 | f32[1] 12; f8e8m0[] 4 -> i16[1] 3",
      "QuantizeLinear@19 | f32[2] 34 1e6; f32[] 2; f8e4m3fn[] 0 -> f8e4m3fn[2] 16 448",
      "QuantizeLinear@19 saturate=0 | f32[1] 1e6; f32[] 2; f8e5m2[] 0 -> f8e5m2[1] inf",
      "DequantizeLinear@13 | u8[1,2] 0 255; f32[2] 0.5 2; u8[2] 128 5 -> f32[1,2] -64 500",
      // 2^24 + 1 becomes 2^24 before the product. The exact product would round to 50331652.
      "DequantizeLinear@10 | i32[1] 16777217; f32[] 3 -> f32[1] 50331648",
      "DequantizeLinear@21 axis=0 block_size=2 | u4[4] 1 2 3 4; f16[2] 1 0.5; u4[2] 0 1 -> f16[4] 1 2 1 1.5",
      "DequantizeLinear@24 output_dtype=1 | f4e2m1[2] -6 0.5; f8e8m0[] 4 -> f32[2] -24 2",
      "DequantizeLinear@24 | i8[1] 1; f8e8m0[] 4 -> invalid: y has type float8e8m0",
      "QuantizeLinear@10 | f32[1,2] 1 2; f32[2] 1 2 -> invalid: one element before opset 13",
      "QuantizeLinear@13 | f32[1,3] 1 2 3; f32[2] 1 2 -> invalid: expected [3]",
      "QuantizeLinear@21 block_size=3 | f32[1,3] 1 2 3; f32[1,2] 1 2 -> invalid: expected [1, 1]",
      "QuantizeLinear@21 output_dtype=3 | f32[1] 1; f32[] 1; u8[] 0 -> invalid: like the zero point",
      "QuantizeLinear@21 output_dtype=6 | f32[1] 1; f32[] 1 -> invalid: y has type int32",
      "QuantizeLinear@23 precision=3 | f32[1] 1; f32[] 1 -> invalid: precision is int8",
  });
}

TEST_CASE("the int8 GELU model in testdata", "[onnx]") {
  // q -> round(gelu((q + 3) / 16) * 32) - 100, where gelu(x) = x * Phi(x) and Phi is from a table of the normal law:
  //   q     x        Phi(x)    32 * gelu(x)
  //   -128  -7.8125  0.00000   -0.00
  //   -35   -2       0.02275   -1.46
  //   -19   -1       0.15866   -5.08
  //   -11   -0.5     0.30854   -4.94
  //   -3    0        0.5       0
  //   5     0.5      0.69146   11.06
  //   13    1        0.84134   26.92
  //   29    2        0.97725   62.54
  //   109   7        1.00000   224.00
  //   127   8.125    1.00000   260.00, which saturates
  const Bindings inputs{{"x", tensor("i8[10] -128 -35 -19 -11 -3 5 13 29 109 127")}};
  check_outcome(try_model(contents_of(testdata("gelu_int8.onnx.textproto")), inputs),
                "i8[10] -100 -101 -105 -105 -100 -89 -73 -37 124 127");
}

TEST_CASE("ONNX elementwise operators", "[onnx]") {
  check_nodes({
      "Add@14 | i8[2] 127 1; i8[] 1 -> i8[2] -128 2",
      "Div@14 | i32[2] 7 -7; i32[] 2 -> i32[2] 3 -3",
      "Div@14 | i32[1] 7; i32[] 0 -> unpredictable: ",
      "Sub@6 broadcast=1 axis=0 | f32[2,2] 1 2 3 4; f32[2] 1 2 -> f32[2,2] 0 1 1 2",
      "Sub@6 broadcast=1 | f32[2,2] 1 2 3 4; f32[2] 1 2 -> f32[2,2] 0 0 2 2",
      "Mul@6 | f32[2] 1 2; f32[1] 1 -> invalid: broadcast is not set",
      "Mul@6 broadcast=1 | f32[1] 1; f32[2] 1 2 -> invalid: does not broadcast",
      "Mod@13 | i32[2] -7 7; i32[2] 3 -3 -> i32[2] 2 -2",
      "Mod@13 fmod=1 | f32[2] -7 7.5; f32[2] 3 -3 -> f32[2] -1 1.5",
      "Mod@13 | f32[1] 1; f32[1] 1 -> invalid: fmod is 0",
      "Pow@15 | f32[2] 2 9; f32[2] -1 0.5 -> f32[2] 0.5 3",
      "Pow@15 | i64[1] 3; u8[] 39 -> i64[1] 4052555153018976267",
      "Pow@15 | i32[1] 10; f32[] 0.5 -> i32[1] 3",
      "BitShift@11 direction=LEFT | u8[2] 129 1; u8[2] 1 7 -> u8[2] 2 128",
      "BitShift@11 direction=RIGHT | u8[1] 129; u8[] 1 -> u8[1] 64",
      "BitwiseXor@18 | i8[1] -1; i8[1] 5 -> i8[1] -6",
      "Not@1 | bool[2] 0 1 -> bool[2] 1 0",
      "LessOrEqual@12 | f32[3] 1 2 nan; f32[] 1 -> bool[3] 1 0 0",
      "Abs@13 | i8[2] -128 -3 -> i8[2] -128 3",
      "Round@11 | f32[3] 0.5 1.5 -2.5 -> f32[3] 0 2 -2",
      "Reciprocal@13 | f32[2] 4 -0 -> f32[2] 0.25 -inf",
      "Erf@9 | i32[2] 1 -9 -> i32[2] 0 -1",
      "IsNaN@13 | f32[2] nan inf -> bool[2] 1 0",
      "IsInf@10 detect_positive=0 | f32[3] -inf inf nan -> bool[3] 1 0 0",
      "Max@13 | i32[2] 1 5; i32[] 2; i32[2] 0 9 -> i32[2] 2 9",
      // One rounding: in float32 steps each 1 would be lost.
      "Sum@13 | f32[] 16777216; f32[] 1; f32[] 1 -> f32[] 16777218",
      "Mean@13 | f32[1] 1; f32[1] 2 -> f32[1] 1.5",
      "Min@6 | f32[2] 1 2; f32[1] 1 -> invalid: before opset 8",
      "Where@16 | bool[2] 1 0; i8[] 1; i8[2] 2 3 -> i8[2] 1 3",
      "Clip@6 min=0. | f32[2] -1 5 -> f32[2] 0 5",
      "Clip@13 | f16[2] -inf 5; _; f16[] 2 -> f16[2] -65504 2",
      "Clip@13 | i8[2] 0 9; i8[] 5; i8[] 3 -> i8[2] 3 3",
      "Clip@13 | i8[2] 0 9; i8[2] 5 5 -> invalid: min has shape [2]",
  });
}

TEST_CASE("ONNX casts", "[onnx]") {
  check_nodes({
      "Cast@13 to=3 | i16[1] 200 -> i8[1] -56",
      "Cast@13 to=3 | f32[2] 1.9 -1.9 -> i8[2] 1 -1",
      "Cast@13 to=3 | f32[1] 200 -> unpredictable: 200",
      "Cast@21 to=22 | f32[3] 2.5 3.5 9 -> i4[3] 2 4 -7",
      "Cast@13 to=9 | f32[3] -0 0.1 nan -> bool[3] 0 1 1",
      "Cast@1 to=DOUBLE | i32[1] 3 -> f64[1] 3",
      "Cast@1 to=UINT8 | i32[1] 3 -> u8[1] 3",
      "Cast@19 to=18 | f32[2] 1000 inf -> f8e4m3fnuz[2] 240 nan",
      "Cast@24 to=18 | f32[2] 1000 inf -> f8e4m3fnuz[2] 240 240",
      "Cast@24 to=24 | f32[1] 2.5 -> f8e8m0[1] 4",
      "Cast@24 to=24 round_mode=down | f32[1] 3.5 -> f8e8m0[1] 2",
      "Cast@24 to=24 round_mode=nearest | f32[2] 2.5 3 -> f8e8m0[2] 2 4",
      "Cast@13 to=17 | f32[1] 1 -> invalid: output has type float8e4m3fn",
      "Cast@13 to=8 | f32[1] 1 -> unsupported: string",
      "CastLike@19 saturate=0 | f32[1] 1000; f8e4m3fn[0] -> f8e4m3fn[1] nan",
      "BitCast@26 to=6 | f32[1] 1 -> i32[1] 1065353216",
      "BitCast@26 to=3 | bool[2] 0 1 -> i8[2] 0 1",
      "BitCast@26 to=9 | u8[1] 2 -> unpredictable: the byte of a bool",
  });
}

TEST_CASE("ONNX activations", "[onnx]") {
  // exp(-1) = 0.3678794, exp(1) = 2.7182818, log(2) = 0.6931472
  check_nodes({
      "Relu@14 | i8[2] -1 2 -> i8[2] 0 2",
      "LeakyRelu@16 | f32[2] -100 2 -> ~f32[2] -1 2",
      "PRelu@6 | f32[1,2,2] -1 -1 -1 1; f32[2] 2 3 -> f32[1,2,2] -2 -2 -3 1",
      "PRelu@9 | f32[1,2,2] -1 -1 -1 1; f32[2] 2 3 -> f32[1,2,2] -2 -3 -2 1",
      "PRelu@9 | f32[1] 1; f32[2] 2 3 -> invalid: slope has shape [2]",
      "ThresholdedRelu@10 | f32[2] 1 1.5 -> f32[2] 0 1.5",
      "Elu@6 alpha=2. | f32[2] -1 1 -> ~f32[2] -1.2642411 1",
      "Selu@6 | f32[2] -1 1 -> ~f32[2] -1.1113307 1.050701",
      "Selu@1 | f32[1] 1 -> f32[1] 1.0507",
      "Celu@12 alpha=2. | f32[2] -2 1 -> ~f32[2] -1.2642411 1",
      "HardSigmoid@6 | f32[3] -3 1 3 -> ~f32[3] 0 0.7 1",
      "HardSwish@14 | f32[2] 1.5 4 -> f32[2] 1.125 4",
      "Swish@24 alpha=0.5 | f32[1] 2 -> ~f32[1] 1.4621172",
      "Mish@18 | f32[1] 0.6931472 -> ~f32[1] 0.5545177",  // tanh(log(3)) = 0.8
      "Softsign@1 | f32[1] -3 -> f32[1] -0.75",
      "Shrink@9 bias=1. lambd=1.5 | i32[3] -4 1 4 -> i32[3] -3 0 3",
      "Gelu@20 | f32[1] 1 -> ~f32[1] 0.8413447",
      "Gelu@20 approximate=tanh | f32[1] 1 -> ~f32[1] 0.841192",
      "Softmax@13 axis=1 | f32[1,2,2] 5 5 5 5 -> f32[1,2,2] 0.5 0.5 0.5 0.5",
      "Softmax@11 | f32[1,2,2] 5 5 5 5 -> f32[1,2,2] 0.25 0.25 0.25 0.25",
      "LogSoftmax@13 | f32[2] 1000 1000 -> ~f32[2] -0.6931472 -0.6931472",
      "Hardmax@13 | f32[2,2] 1 2 3 3 -> f32[2,2] 0 1 1 0",
      "Hardmax@11 axis=0 | f32[2,2] 1 2 3 3 -> f32[2,2] 0 0 1 0",
  });
}

TEST_CASE("ONNX convolutions", "[onnx]") {
  check_nodes({
      "Conv@11 pads=[1,0] | f32[1,1,3] 1 2 3; f32[1,1,2] 1 10; f32[1] 100 -> f32[1,1,3] 110 121 132",
      "Conv@11 auto_pad=SAME_UPPER | f32[1,1,3] 1 2 3; f32[1,1,2] 1 10 -> f32[1,1,3] 21 32 3",
      "Conv@11 auto_pad=SAME_LOWER | f32[1,1,3] 1 2 3; f32[1,1,2] 1 10 -> f32[1,1,3] 10 21 32",
      "Conv@11 auto_pad=VALID dilations=[2] strides=[2] | f32[1,1,5] 1 2 3 4 5; f32[1,1,2] 1 10 -> f32[1,1,2] 31 53",
      "Conv@11 group=2 | f32[1,2,1,2] 1 2 3 4; f32[2,1,1,2] 1 1 1 -1 -> f32[1,2,1,1] 3 -1",
      "Conv@11 | f32[1,2,1] 1 2; f32[1,1,1] 1 -> invalid: X has 2 channels",
      "Conv@11 | f32[1,1,1] 1; f32[1,1,1] 1; f32[2] 1 2 -> invalid: the bias has shape [2]",
      "Conv@11 kernel_shape=[2] | f32[1,1,1] 1; f32[1,1,1] 1 -> invalid: the weights have [1]",
      "Conv@11 pads=[1] | f32[1,1,1] 1; f32[1,1,1] 1 -> invalid: expected 2 entries",
      "Conv@11 strides=[0] | f32[1,1,1] 1; f32[1,1,1] 1 -> invalid: no entry below 1",
      "Conv@11 auto_pad=VALID pads=[1,1] | f32[1,1,1] 1; f32[1,1,1] 1 -> invalid: both auto_pad",
      "Conv@11 auto_pad=SAME | f32[1,1,1] 1; f32[1,1,1] 1 -> invalid: expected NOTSET",
      // With stride 2 the whole result is 1 10 102 20 200.
      ("ConvTranspose@11 strides=[2] pads=[1,0] output_padding=[1] | f32[1,1,2] 1 2; f32[1,1,3] 1 10 100"
       " -> f32[1,1,5] 10 102 20 200 0"),
      ("ConvTranspose@11 strides=[2] auto_pad=SAME_UPPER | f32[1,1,2] 1 2; f32[1,1,3] 1 10 100"
       " -> f32[1,1,4] 1 10 102 20"),
      ("ConvTranspose@11 strides=[2] output_shape=[1,1,4] | f32[1,1,2] 1 2; f32[1,1,3] 1 10 100"
       " -> f32[1,1,4] 10 102 20 200"),
      "ConvTranspose@11 group=2 | f32[1,2,1] 1 10; f32[2,2,1] 1 2 3 4; f32[4] 0 0 0 1 -> f32[1,4,1] 1 2 30 41",
  });
}

TEST_CASE("ONNX matrix products", "[onnx]") {
  check_nodes({
      "MatMul@13 | f32[2] 1 2; f32[2,2,1] 3 4 5 6 -> f32[2,1] 11 17",
      "MatMul@13 | f32[2] 1 2; f32[2] 3 4 -> f32[] 11",
      "MatMul@13 | i32[1,1] 65536; i32[1] 32768 -> i32[1] -2147483648",
      "MatMul@13 | f32[1,2] 1 2; f32[1,1] 1 -> invalid: inner extents differ",
      "Gemm@13 transB=1 | f32[1,2] 1 2; f32[2,2] 3 4 5 6; f32[2] 1 -1 -> f32[1,2] 12 16",
      "Gemm@13 transA=1 alpha=0.5 beta=2. | f32[2,1] 1 2; f32[2,1] 3 4; f32[] 1 -> f32[1,1] 7.5",
      "Gemm@13 alpha=-2. | i32[1,1] 3; i32[1,1] 4 -> i32[1,1] -24",
      "Gemm@13 alpha=0.5 | i32[1,1] 3; i32[1,1] 4 -> unsupported: a factor of 0.5",
      "Gemm@6 | f32[1,1] 1; f32[1,1] 1; f32[1] 1 -> invalid: C has shape [1]",
      "Einsum@12 equation=ij,jk | f32[1,2] 1 2; f32[2,2] 3 4 5 6 -> f32[1,2] 13 16",
      "Einsum@12 equation=ba | i32[1,2] 1 2 -> i32[2,1] 1 2",
      "Einsum@12 equation=ii | i32[2,2] 1 2 3 4 -> i32[] 5",
      "Einsum@12 equation=iji->ji | i32[2,2,2] 1 2 3 4 5 6 7 8 -> i32[2,2] 1 6 3 8",
      "Einsum@12 equation=...i,...i->... | f32[2,2] 1 2 3 4; f32[1,2] 1 10 -> f32[2] 21 43",
      "Einsum@12 equation=i,j,i->j | f32[2] 1 2; f32[2] 1 10; f32[2] 3 4 -> f32[2] 11 110",
      "Einsum@12 equation=i,i | f32[1] 1 -> invalid: 2 terms",
      "Einsum@12 equation=ij | f32[1] 1 -> invalid: does not fit",
      "Einsum@12 equation=i->j | f32[1] 1 -> invalid: no input has",
      "Einsum@12 equation=i.j | f32[1] 1 -> invalid: more than letters",
      "Einsum@12 equation=i,i | f32[2] 1 2; f32[3] 1 2 3 -> invalid: extents 2 and 3",
  });
}

TEST_CASE("ONNX pools", "[onnx]") {
  check_nodes({
      // The windows are (pad 2 4), (4 6 8) and (8 pad), and the last reaches past the padding.
      "AveragePool@19 kernel_shape=[3] strides=[2] pads=[1,1] ceil_mode=1 | f32[1,1,4] 2 4 6 8 -> f32[1,1,3] 3 6 8",
      ("AveragePool@19 kernel_shape=[3] strides=[2] pads=[1,1] ceil_mode=1 count_include_pad=1 | f32[1,1,4] 2 4 6 8"
       " -> f32[1,1,3] 2 6 4"),
      // A second window would start past the image.
      "MaxPool@12 kernel_shape=[1] strides=[2] ceil_mode=1 | i8[1,1,2] -5 9 -> i8[1,1,1] -5",
      "MaxPool@12 kernel_shape=[2,2] | f32[1,2,2,2] 1 9 3 4 5 6 9 8 -> f32[1,2,1,1] 9 9; i64[1,2,1,1] 1 6",
      "MaxPool@12 kernel_shape=[2,3] storage_order=1 | f32[1,1,2,3] 1 9 3 4 5 6 -> f32[1,1,1,1] 9; i64[1,1,1,1] 2",
      "MaxPool@12 kernel_shape=[2] | f32[2,2] 1 2 3 4 -> invalid: rank 3 or more",
      "LpPool@18 kernel_shape=[2] | f32[1,1,3] 3 -4 0 -> f32[1,1,2] 5 4",
      "LpPool@1 kernel_shape=[2] p=1. | f32[1,1,2] 3 -4 -> f32[1,1,1] 7",
      "GlobalLpPool@2 p=3 | f32[1,1,3] 3 -4 5 -> ~f32[1,1,1] 6",
      "GlobalAveragePool@1 | f32[1,2,2] 1 2 3 5 -> f32[1,2,1] 1.5 4",
      "GlobalMaxPool@1 | f32[1,1,1,2] 1 2 -> f32[1,1,1,1] 2",
  });
}

TEST_CASE("ONNX reductions", "[onnx]") {
  check_nodes({
      "ReduceSum@11 axes=[-1] keepdims=0 | i32[2,2] 1 2 3 4 -> i32[2] 3 7",
      "ReduceSum@13 | f32[2,2] 1 2 3 4; i64[0] -> f32[1,1] 10",
      "ReduceSumSquare@18 noop_with_empty_axes=1 | f32[2] 2 -3 -> f32[2] 4 9",
      "ReduceMax@20 | f32[0] -> f32[1] -inf",
      // x + ln 2, although e^x is beyond binary64 either way.
      "ReduceLogSumExp@13 axes=[1] keepdims=0 | f32[2,2] 1000 1000 -1000 -1000 -> ~f32[2] 1000.693147 -999.306853",
      "ReduceMean@18 | f32[2] 1 2; i64[2] 0 -1 -> invalid: axis 0 is named twice",
      "ArgMax@13 axis=1 keepdims=0 select_last_index=1 | f32[1,3] 2 2 1 -> i64[1] 1",
      "ArgMin@13 | u8[3] 2 1 1 -> i64[1] 1",
      "CumSum@14 exclusive=1 reverse=1 | i32[3] 1 2 3; i32[] -1 -> i32[3] 5 3 0",
      "CumProd@26 | f32[3] 2 3 4; i64[] 0 -> f32[3] 2 6 24",
      "TopK@1 k=2 | f32[3] 1 3 3 -> f32[2] 3 3; i64[2] 1 2",
      "TopK@11 largest=0 | i8[3] 4 -1 3; i64[1] 1 -> i8[1] -1; i64[1] 1",
  });
}

TEST_CASE("ONNX normalizations", "[onnx]") {
  // The pairs (1, 3) and (0, 4) have mean 2, and deviations 1 and 2.
  check_nodes({
      "BatchNormalization@15 epsilon=1. | f32[1,2] 5 5; f32[2] 1 6; f32[2] 0 1; f32[2] 1 2; f32[2] 3 8 -> f32[1,2] 2 7",
      ("BatchNormalization@7 epsilon=0. spatial=0 | f32[1,1,2] 5 5; f32[1,2] 1 6; f32[1,2] 0 1; f32[1,2] 1 2;"
       " f32[1,2] 4 9 -> f32[1,1,2] 2 7"),
      "BatchNormalization@15 training_mode=1 | f32[1] 1; f32[1] 1; f32[1] 1; f32[1] 1; f32[1] 1 -> unsupported: train",
      "InstanceNormalization@6 epsilon=0. | f32[1,2,2] 1 3 0 4; f32[2] 1 2; f32[2] 0 1 -> f32[1,2,2] -1 1 -1 3",
      "InstanceNormalization@6 | f32[1,2,1] 1 3; f32[1] 1; f32[2] 0 1 -> invalid: scale has shape [1]",
      ("GroupNormalization@21 num_groups=2 epsilon=0. | f32[1,4] 1 3 0 4; f32[4] 1 2 3 4; f32[4] 0 0 0 1"
       " -> f32[1,4] -1 2 -3 5"),
      "GroupNormalization@18 num_groups=2 epsilon=0. | f32[1,4] 1 3 0 4; f32[2] 1 2; f32[2] 0 1 -> f32[1,4] -1 1 -1 3",
      ("LayerNormalization@17 epsilon=0. | f16[2,2] 1 3 0 4; f16[2] 1 2"
       " -> f16[2,2] -1 2 -1 2; f32[2,1] 2 2; f32[2,1] 1 0.5"),
      "LayerNormalization@17 | f32[1] 1; f32[2] 1 2 -> invalid: the scale",
      "RMSNormalization@23 epsilon=0. | f32[2] 1 7; f32[2] 5 10 -> ~f32[2] 1 14",
      "MeanVarianceNormalization@13 axes=[1] | f32[2,2] 0 4 3 3 -> ~f32[2,2] -1 1 0 0",
      "LpNormalization@1 | f32[2,2] 3 -4 0 0 -> f32[2,2] 0.6 -0.8 0 0",
      "LpNormalization@1 p=1 | f32[2] 1 -3 -> f32[2] 0.25 -0.75",
      // A window of 2 takes a channel and the next: the divisors are 1 + 5, 1 + 13 and 1 + 9.
      "LRN@13 size=2 alpha=2. beta=1. | f32[1,3,1] 1 2 3 -> ~f32[1,3,1] 0.1666667 0.1428571 0.3",
  });
}

TEST_CASE("ONNX Resize and Upsample", "[onnx]") {
  check_nodes({
      // half_pixel samples at -0.25, 0.25, 0.75 and 1.25.
      "Resize@13 mode=linear | f32[2] 0 8; _; f32[1] 2 -> f32[4] 0 2 6 8",
      "Resize@13 mode=linear | u8[2] 0 5; _; f32[1] 2 -> u8[4] 0 1 3 5",
      "Resize@11 | i8[2] 0 8; f32[0]; f32[0]; i64[1] 4 -> i8[4] 0 0 8 8",
      // And here at 0.5 and 2.5.
      "Resize@13 | i8[4] 1 2 3 4; _; f32[1] 0.5 -> i8[2] 1 3",
      "Resize@13 nearest_mode=round_prefer_ceil | i8[4] 1 2 3 4; _; f32[1] 0.5 -> i8[2] 2 4",
      // The cubic's weights at distances 0.5 and 1.5 are 19/32 and -3/32. Without the one outside they sum to 35/32.
      "Resize@13 mode=cubic | f32[4] 0 32 0 64; _; f32[1] 0.5 -> f32[2] 19 29",
      "Resize@13 mode=cubic exclude_outside=1 | f32[4] 0 35 0 0; _; f32[1] 0.5 -> ~f32[2] 19 -3",
      // The stretched triangle weighs four elements by 1/8, 3/8, 3/8 and 1/8.
      "Resize@18 mode=linear antialias=1 | u8[4] 0 10 0 0; _; f32[1] 0.5 -> u8[2] 4 1",
      "Resize@13 mode=linear coordinate_transformation_mode=align_corners | f32[2] 0 8; _; _; i64[1] 3 -> f32[3] 0 4 8",
      ("Resize@13 mode=linear coordinate_transformation_mode=pytorch_half_pixel | f32[2] 2 8; _; _; i64[1] 1"
       " -> f32[1] 2"),
      // 3 * 0.5 becomes 1, whose centre is that of the input.
      "Resize@19 coordinate_transformation_mode=half_pixel_symmetric | i8[3] 1 2 3; _; f32[1] 0.5 -> i8[1] 2",
      ("Resize@11 coordinate_transformation_mode=tf_half_pixel_for_nn nearest_mode=floor | i8[4] 1 2 3 4; f32[0];"
       " f32[1] 0.5 -> i8[2] 2 4"),
      ("Resize@13 mode=linear coordinate_transformation_mode=tf_crop_and_resize extrapolation_value=-1. | f32[2] 0 8;"
       " f32[2] 0.5 1.5; _; i64[1] 3 -> f32[3] 4 8 -1"),
      ("Resize@18 axes=[1,0] keep_aspect_ratio_policy=not_larger | i8[1,2] 1 2; _; _; i64[2] 4 9"
       " -> i8[2,4] 1 1 2 2 1 1 2 2"),
      "Resize@18 keep_aspect_ratio_policy=not_smaller | i8[1,2] 1 2; _; _; i64[2] 1 1 -> i8[1,2] 1 2",
      "Resize@13 | f32[2] 1 2; _; f32[1] 0.25 -> f32[0]",
      // 0, 4/3 and 8/3, rounded up.
      "Resize@10 | i8[4] 1 2 3 4; f32[1] 0.75 -> i8[3] 1 3 4",
      "Upsample@9 mode=linear | f32[2] 0 8; f32[1] 2 -> f32[4] 0 4 8 8",
      "Upsample@7 scales=[1.5] | i8[2] 1 2 -> i8[3] 1 1 2",
      "Upsample@1 height_scale=1. width_scale=2. | f32[1,1,1,1] 3 -> f32[1,1,1,2] 3 3",
      "Upsample@9 | f32[2] 0 8; f32[1] 0.5 -> invalid: expected 1 or more",
      "Resize@13 | f32[1] 1; _; f32[1] 1; i64[1] 1 -> invalid: exactly one of scales and sizes",
      "Resize@13 | f32[1] 1; _; f32[1] nan -> invalid: expected positive",
      "Resize@13 | f32[1] 1; _; f32[1] 1e30 -> unsupported: an output extent",
      "Resize@13 | f32[0]; _; _; i64[1] 1 -> invalid: cannot become",
  });
}

}  // namespace qref::test::onnx_notation
