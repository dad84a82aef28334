// The TOSA 1.1 draft, apart from the products of its block-scaled types. Expected values are worked from its
// pseudocode.
#include "graphs.h"
#include "support/catch.h"

namespace qref::test::tosa {
namespace {

const std::string kTwoTo62 = "4611686018427387904";
const std::string kLeast = "INT64 [1] -9223372036854775808";
const std::string kZero = "INT64 [1] 0";

// clang-format off
TEST_CASE("TOSA 1.1 has int32's rules at 64 bits", "[tosa]") {
  check_results({
      {"1.1", "ADD", "", {"INT64 [2] 4294967296 -1", "INT64 [1] 4294967296"}, "INT64 [2] 8589934592 4294967295"},
      {"1.1", "MUL", "", {"INT64 [1] " + kTwoTo62, "INT64 [1] 6", "INT8 [1] 0"}, kLeast},
      {"1.1", "CLZ", "", {"INT64 [3] 0 4294967296 -1"}, "INT64 [3] 64 31 0"},
      // 2^62 / 2^63 is a tie, and goes up.
      {"1.1", "ARITHMETIC_RIGHT_SHIFT", "ArithmeticRightShift round: true", {"INT64 [2] " + kTwoTo62, "INT64 [2] 63 0"}, "INT64 [2] 1 " + kTwoTo62},
      {"1.1", "GATHER", "", {"BOOL [1,2,1] 0 1", "INT64 [1,3] 1 1 0"}, "BOOL [1,3,1] 1 1 0"},
      {"1.1", "CAST", "", {"INT64 [1] 4294967301"}, "INT32 [1] 5"},
  });
  check_verdicts(Verdict::unpredictable, {
      {"1.1", "ADD", "", {"INT64 [1] " + kTwoTo62, "INT64 [1] " + kTwoTo62}, kZero, "int64"},
      {"1.1", "NEGATE", "", {kLeast, kZero, kZero}, kZero, "int64"},
      {"1.1", "MUL", "", {kZero, kZero, "INT8 [1] 1"}, kZero, "must be 0 for int64"},
      {"1.1", "LOGICAL_LEFT_SHIFT", "", {kZero, "INT64 [1] 64"}, kZero, "shift"},
  });
  check_verdicts(Verdict::invalid, {
      {"1.1", "ADD", "", {"SHAPE [1]", "SHAPE [1]"}, "SHAPE [1]", "the input is shape"},
      {"1.1", "GATHER", "", {"INT64 [1,1,1]", "INT32 [1,1]"}, "INT64 [1,1,1]", "allows int64"},
      {"1.1", "RESHAPE", "", {"INT8 [1]", "INT64 [1] 1"}, "INT8 [1]", "is int64, expected a shape"},
  });
}

TEST_CASE("TOSA 1.1's new operators and wider types", "[tosa]") {
  check_results({
      {"1.1", "ARGMIN", "ArgMin axis: 0, nan_mode: IGNORE", {"FP32 [4] nan 2 -1 -1"}, "INT64 [] 2"},
      {"1.1", "ARGMIN", "ArgMin axis: 0, nan_mode: PROPAGATE", {"FP32 [3] 2 nan -1"}, "INT32 [] 1"},
      {"1.1", "CAST", "Cast input_unsigned: true", {"INT8 [2] -1 5"}, "FP32 [2] 255 5"},
      {"1.1", "CAST", "", {"FP32 [3] -0 0.25 nan"}, "BOOL [3] 0 1 1"},
      {"1.1", "ROW_GATHER", "", {"INT8 [1,3,1] 5 6 7", "INT32 [1,2] 1 0", "INT32 [1] 2"}, "INT8 [1,4,1] 6 7 5 6"},
      {"1.1", "MAX_POOL2D_ADAPTIVE", "", {"INT8 [1,1,3,1] 1 5 2", "SHAPE [2] 1 2", "SHAPE [2] 1 2", "SHAPE [4] 0 0 0 1"}, "INT8 [1,1,2,1] 5 2"},
      // (A - 1) B^T, where B serves both of A's batches.
      {"1.1", "MATMUL_T", "", {"INT8 [2,1,2] 2 3 4 5", "INT8 [2,2] 1 10 -1 0", "INT8 [1] 1", "INT8 [1] 0"}, "INT32 [2,1,2] 21 -1 43 -3"},
      {"1.1", "MATMUL", "", {"FP8E4M3 [1,2] 448 1", "FP8E5M2 [2,1] 512 3", "FP8E4M3 [1]", "FP8E5M2 [1]"}, "FP32 [1,1] 229379"},
      {"1.1", "CONV2D", "Conv2d pad: [0,0,0,0], stride: [1,1], dilation: [1,1], acc_type: BF16",
       {"FP8E4M3 [1,1,1,1] 3", "BF16 [1,1,1,1] 0.5", "BF16 [1] 1", "FP8E4M3 [1]", "BF16 [1]"}, "BF16 [1,1,1,1] 2.5"},
  });
  check_verdicts(Verdict::invalid, {
      {"1.1", "CAST", "Cast input_unsigned: true", {"FP32 [1]"}, "INT32 [1]", "input_unsigned"},
      {"1.1", "MATMUL_T_BLOCK_SCALED", "MatMulTBlockScaled block_size: BLOCK_SIZE_32",
       {"MXINT8 [1,1,32]", "FP8UE8M0 [1,1,1] 1", "MXINT8 [1,1,32]", "FP8UE8M0 [1,1,1] 1"}, "FP32 [1,1,1,1]", "is declared as"},
      {"1.1", "ARGMAX", "ArgMax", {"INT32 [1]"}, "INT32 []", "allows int64"},
      {"1.1", "ROW_GATHER", "", {"INT8 [1,3,1]", "INT32 [1,1]", "INT32 [1] 0"}, "INT8 [1,1,1]", "row_count is 0"},
  });
  check_verdicts(Verdict::unpredictable, {
      {"1.1", "ROW_GATHER", "", {"INT8 [1,3,1]", "INT32 [1,1] 2", "INT32 [1] 2"}, "INT8 [1,2,1]", "first row"},
      {"1.1", "MAX_POOL2D_ADAPTIVE", "", {"INT8 [1,1,1,1]", "SHAPE [2] " + kTwoTo62, "SHAPE [2] 1", "SHAPE [4] " + kTwoTo62}, "INT8 [1,1,1,1]", "any level"},
  });
}

TEST_CASE("a block's scale doubles only where its peak would round past the largest element", "[tosa]") {
  const std::string blocks = "CastToBlockScaled block_size: BLOCK_SIZE_32";
  check_results({
      // Half a step above the largest element lie 7 and 464.
      {"1.1", "CAST_TO_BLOCK_SCALED", blocks, {"FP32 [32] 6.5"}, "FP4E2M1 [32] 6; FP8UE8M0 [1] 1"},
      {"1.1", "CAST_TO_BLOCK_SCALED", blocks, {"FP32 [32] 7"}, "FP4E2M1 [32] 4; FP8UE8M0 [1] 2"},
      {"1.1", "CAST_TO_BLOCK_SCALED", blocks, {"FP32 [32] 464"}, "FP8E4M3 [32] 448; FP8UE8M0 [1] 1"},
      {"1.1", "CAST_TO_BLOCK_SCALED", blocks, {"FP32 [32] 465"}, "FP8E4M3 [32] 240; FP8UE8M0 [1] 2"},
  });
}

TEST_CASE("TOSA 1.1's shape operators", "[tosa]") {
  check_results({
      {"1.1", "DIM", "Dim axis: 1", {"INT8 [2,7]"}, "SHAPE [1] 7"},
      {"1.1", "DIV_CEIL_SHAPE", "", {"SHAPE [3] 0 7 8", "SHAPE [3] 4"}, "SHAPE [3] 0 2 2"},
      {"1.1", "DIV_FLOOR_SHAPE", "", {"SHAPE [2] 7 8", "SHAPE [2] 4"}, "SHAPE [2] 1 2"},
      {"1.1", "EXP2_SHAPE", "", {"SHAPE [2] 0 62"}, "SHAPE [2] 1 " + kTwoTo62},
      {"1.1", "LOG2_CEIL_SHAPE", "", {"SHAPE [4] 1 4 5 " + kTwoTo62}, "SHAPE [4] 0 2 3 62"},
      {"1.1", "LOG2_FLOOR_SHAPE", "", {"SHAPE [3] 1 7 8"}, "SHAPE [3] 0 2 3"},
      {"1.1", "CONCAT_SHAPE", "", {"SHAPE [1] 3", "SHAPE [2] 4 5"}, "SHAPE [3] 3 4 5"},
      {"1.1", "SLICE_SHAPE", "", {"SHAPE [3] 3 4 5", "INT32 [1] 1", "INT32 [1] 2"}, "SHAPE [2] 4 5"},
      {"1.1", "ASSERT_EQUAL_SHAPE", "AssertEqualShape allow_broadcast: true", {"SHAPE [2] 1 4", "SHAPE [2] 3 1"}, ""},
  });
  check_verdicts(Verdict::invalid, {
      {"1.1", "ADD_SHAPE", "", {"SHAPE [2]", "SHAPE [1]"}, "SHAPE [2]", "lengths 2 and 1"},
      {"1.1", "CONCAT_SHAPE", "", {"SHAPE [0]", "SHAPE [1]"}, "SHAPE [1]", "shape 0 is empty"},
      {"1.1", "ASSERT_EQUAL_SHAPE", "AssertEqualShape", {"SHAPE [1] 1", "SHAPE [1] 3"}, "", "must be equal"},
  });
  check_verdicts(Verdict::unpredictable, {
      {"1.1", "MOD_SHAPE", "", {"SHAPE [1] 7", "SHAPE [1] -2"}, "SHAPE [1]", "divisor"},
      {"1.1", "MUL_SHAPE", "", {"SHAPE [1] " + kTwoTo62, "SHAPE [1] 2"}, "SHAPE [1]", "int64"},
      {"1.1", "EXP2_SHAPE", "", {"SHAPE [1] 63"}, "SHAPE [1]", "exponent"},
      {"1.1", "LOG2_CEIL_SHAPE", "", {"SHAPE [1] 0"}, "SHAPE [1]", "input"},
  });
  check_verdicts(Verdict::unpredictable, {
      {"1.1", "EXP2_SHAPE", "", {"SHAPE [1] 31"}, "SHAPE [1]", "exponent"},
      {"1.1", "MAX_SHAPE", "", {"SHAPE [17]", "SHAPE [17]"}, "SHAPE [17]", "MAX_SHAPE_LEN"},
  }, {.tosa_level = "8k"});
}

TEST_CASE("a file marked 1.0 stays under 1.0's rules", "[tosa]") {
  check_verdicts(Verdict::invalid, {
      {"1.0", "ARGMIN", "ArgMin", {"INT8 [1]"}, "INT32 []", "TOSA 1.0 has no operator ARGMIN"},
      {"1.0", "ABS", "", {kZero}, kZero, "TOSA 1.0 has no type INT64"},
      {"1.0", "CAST", "Cast input_unsigned: true", {"INT8 [1]"}, "INT32 [1]", "unsigned CAST"},
      {"1.0", "CAST", "", {"BOOL [1]"}, "FP32 [1]", "TOSA 1.0 allows"},
      {"1.0", "MATMUL", "", {"FP32 [2,1,1]", "FP32 [1,1,1]", "FP32 [1]", "FP32 [1]"}, "FP32 [2,1,1]", "[N, H, C]"},
  });
}

TEST_CASE("TOSA 1.1's extensions", "[tosa]") {
  const std::vector<Example> outside{
      {"1.1", "ABS", "", {kZero}, kZero, "needs int64"},
      {"1.1", "DIM", "Dim", {"FP32 [1]"}, "SHAPE [1]", "needs shape"},
      {"1.1", "CAST_TO_BLOCK_SCALED", "CastToBlockScaled block_size: BLOCK_SIZE_32", {"FP32 [32]"}, "FP8E4M3 [32]; FP8UE8M0 [1]", "needs mx-common+mx-fp8e4m3"},
  };
  check_verdicts(Verdict::invalid, outside, {.tosa_profile = "FP+fp8e4m3"});
  for (const Example& example : outside) {
    CHECK(Model::parse(example.text(), {.tosa_profile = "FP+int64+shape+EXT-MX-COMMON+mx-fp8e4m3"}).ok());
  }
}
// clang-format on

TEST_CASE("what is newer than qref's revision of the draft is unsupported", "[tosa]") {
  const auto status_with = [](const Example& example, const std::string& fields) {
    return Model::parse("{" + fields + "," + example.text().substr(1)).status();
  };
  const Example legal{"1.1", "ABS", "", {"INT32 [1]"}, "INT32 [1]"};
  CHECK(status_with(legal, "compatibility: {min_reader_version: {_major: 2026, _minor: 11, _micro: 0}, features: 6}")
            .ok());
  check_failure(status_with(legal, "compatibility: {min_reader_version: {_major: 2027, _minor: 2, _micro: 0}}"),
                Verdict::unsupported, {"2027.2.0", "2026.11.0"});
  check_failure(status_with(legal, "compatibility: {features: 10}"), Verdict::unsupported, {"0x8"});

  const Example other_type{"1.1", "ABS", "", {"INT8 [1]"}, "INT8 [1]"};
  check_failure(status_with(other_type, "software_version: {_major: 2026, _minor: 11, _micro: 0}"), Verdict::invalid,
                {"int8"});
  check_failure(status_with(other_type, "software_version: {_major: 2027, _minor: 2, _micro: 0}"), Verdict::unsupported,
                {"later tools", "int8"});

  // So it is with an accumulator's type and an operand's rank, both of which the draft has widened before.
  for (const Example& unlisted :
       std::vector<Example>{{"1.1",
                             "AVG_POOL2D",
                             "AvgPool2d kernel: [1,1], stride: [1,1], pad: [0,0,0,0], acc_type: BF16",
                             {"BF16 [1,1,1,1]", "BF16 [1]", "BF16 [1]"},
                             "BF16 [1,1,1,1]"},
                            {"1.1", "GATHER", "", {"INT8 [1,1,1,1]", "INT32 [1,1]"}, "INT8 [1,1,1,1]"}}) {
    check_failure(status_with(unlisted, "software_version: {_major: 2026, _minor: 11, _micro: 0}"), Verdict::invalid,
                  {"expected"});
    check_failure(status_with(unlisted, "software_version: {_major: 2027, _minor: 2, _micro: 0}"), Verdict::unsupported,
                  {"later tools"});
  }

  const Example other_size{
      "1.1", "CAST_TO_BLOCK_SCALED", "CastToBlockScaled block_size: 16", {"FP32 [32]"}, "FP4E2M1 [32]; FP8UE8M0 [2]"};
  check_failure(Model::parse(other_size.text()).status(), Verdict::unsupported, {"block_size is 16"});
  check_failure(status_with(other_size, "software_version: {_major: 2026, _minor: 11, _micro: 0}"), Verdict::invalid,
                {"block_size is 16"});

  const Block other_blocks{
      .inputs = "x",
      .outputs = "x",
      .tensors = {declare("x", "FP4E2M1 [32]", "scale_type: FP8E4M3, block_shape: BLOCK_SHAPE_32")}};
  check_failure(Model::parse(model("1.1", {other_blocks})).status(), Verdict::unsupported, {"with FP8E4M3 scales"});
}

}  // namespace
}  // namespace qref::test::tosa
