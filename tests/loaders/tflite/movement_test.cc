// Moving and indexing. The expected values are worked by hand from NumPy's and TensorFlow's rules.
#include "loaders/tflite/models.h"
#include "support/catch.h"

namespace qref::test {
namespace {

Tensor list(const Dims& values) { return integers(int32, {std::ssize(values)}, values); }
Tensor number(Dim value, ElementType type = int32) { return integers(type, {}, {value}); }
Tensor counted(const Shape& shape, ElementType type = int32) {
  return integers(type, shape, iota(element_count(shape)));
}

void check_result(const Tensor& y, const Shape& shape, const Dims& values) {
  CHECK(y.shape() == shape);
  CHECK(integers_of(y) == values);
}

TEST_CASE("STRIDED_SLICE follows NumPy") {
  const auto sliced = [](const Dims& begin, const Dims& end, const Dims& strides, const std::string& masks) {
    return run_operator("STRIDED_SLICE", {counted({2, 5}), list(begin), list(end), list(strides)}, int32, masks);
  };
  check_result(sliced({1, 9}, {2, -9}, {1, -2}, ""), {1, 3}, {9, 7, 5});                   // x[1:2, 9:-9:-2]
  check_result(sliced({-1}, {0}, {1}, "shrink_axis_mask: 1"), {5}, {5, 6, 7, 8, 9});       // x[-1]
  check_result(sliced({0, 3}, {0, 3}, {1, 1}, "begin_mask: 1, end_mask: 1"), {2, 0}, {});  // x[:, 3:3]
  check_result(sliced({0, 0, 4}, {0, 0, 0}, {1, 1, 1}, "ellipsis_mask: 1, new_axis_mask: 2, shrink_axis_mask: 4"),
               {2, 1}, {4, 9});                                                  // x[..., None, 4]
  check_result(sliced({1, 2}, {1, 2}, {1, 1}, "offset: true"), {1, 2}, {7, 8});  // x[1:1+1, 2:2+2]
  check_failure(
      try_operator("STRIDED_SLICE", {counted({2}), list({2}), list({3}), list({1})}, {int32}, "shrink_axis_mask: 1")
          .status(),
      Verdict::invalid, {"index 2 of axis 0"});
}

TEST_CASE("padding is filled with the output's zero point") {
  const Scaled units = scaled(0.5, -3);
  const Operand x{integers(int8, {1, 2, 1}, {1, 2}), units};
  check_result(run_operator("PAD", {x, integers(int32, {3, 2}, {0, 0, 1, 0, 0, 0})}, int8, "", units), {1, 3, 1},
               {-3, 1, 2});
  // The padded row is (z, 1, 2, z). Its even cells make the first batch, and its odd ones the second.
  check_result(run_operator("SPACE_TO_BATCH_ND", {x, list({2}), integers(int32, {1, 2}, {1, 1})}, int8, "", units),
               {2, 2, 1}, {-3, 2, 1, -3});
  check_result(
      run_operator("BATCH_TO_SPACE_ND",
                   {integers(int32, {2, 2, 1}, {-3, 2, 1, -3}), list({2}), integers(int32, {1, 2}, {1, 1})}, int32),
      {1, 2, 1}, {1, 2});
}

TEST_CASE("MIRROR_PAD, DILATE and REVERSE_SEQUENCE") {
  const std::vector<Operand> padded{counted({3}), integers(int32, {1, 2}, {2, 1})};
  check_result(run_operator("MIRROR_PAD", padded, int32, "mode: REFLECT"), {6}, {2, 1, 0, 1, 2, 1});
  check_result(run_operator("MIRROR_PAD", padded, int32, "mode: SYMMETRIC"), {6}, {1, 0, 0, 1, 2, 2});
  check_result(run_operator("DILATE", {counted({2, 2}), list({2, 1}), number(9)}, int32), {3, 2}, {0, 1, 9, 9, 2, 3});
  check_result(run_operator("REVERSE_SEQUENCE", {counted({2, 3}), list({2, 3})}, int32, "seq_dim: 1"), {2, 3},
               {1, 0, 2, 5, 4, 3});
}

TEST_CASE("CONCATENATION rescales only uint8") {
  const auto joined = [](ElementType type) {
    return try_operator("CONCATENATION",
                        {{integers(type, {1}, {7}), scaled(1, 2)}, {integers(type, {1}, {7}), scaled(2)}}, {type},
                        "axis: -1", scaled(2));
  };
  CHECK(integers_of(joined(uint8)->at(0)) == Dims{3, 7});  // (7 - 2) / 2 = 2.5, rounded away from zero.
  check_failure(joined(int8).status(), Verdict::invalid, {"scale 1 and zero point 2", "like the output"});
}

TEST_CASE("SPLIT_V gives what is left to a size of -1") {
  const auto parts = try_operator("SPLIT_V", {counted({5}), list({-1, 2}), number(0)}, {int32, int32}, "num_splits: 2");
  REQUIRE(parts.ok());
  check_result(parts->at(0), {3}, {0, 1, 2});
  check_result(parts->at(1), {2}, {3, 4});
}

TEST_CASE("GATHER pairs the batch axes, and takes no negative index") {
  check_result(
      run_operator("GATHER", {counted({2, 3}), integers(int32, {2, 1}, {2, 0})}, int32, "axis: 1, batch_dims: -1"),
      {2, 1}, {2, 3});
  check_failure(try_operator("GATHER", {counted({3}), list({-1})}, {int32}).status(), Verdict::invalid, {"is -1"});
}

TEST_CASE("EMBEDDING_LOOKUP gives floats by the scale of each row") {
  const Tensor y = run_operator("EMBEDDING_LOOKUP",
                                {list({1, 0}), {integers(int4, {2, 2}, {1, -8, 7, -3}), {{0.5, 0.25}}}}, float32);
  CHECK(floats_of(y) == std::vector{1.75, -0.75, 0.5, -4.0});
}

TEST_CASE("scatters") {
  check_result(run_operator("SCATTER_ND", {integers(int32, {3, 1}, {2, 0, 2}), list({1, 10, 100}), list({3})}, int32),
               {3}, {10, 0, 101});
  check_result(run_operator("SPARSE_TO_DENSE", {list({2}), list({3}), number(5), number(-1)}, int32), {3}, {-1, -1, 5});
  // The starts (5, -5) are clamped to (1, 0).
  check_result(
      run_operator("DYNAMIC_UPDATE_SLICE", {counted({2, 3}), integers(int32, {1, 2}, {8, 9}), list({5, -5})}, int32),
      {2, 3}, {0, 1, 2, 8, 9, 5});
  check_result(run_operator("ONE_HOT", {list({1, 2}), number(2), number(7), number(3)}, int32, "axis: 0"), {2, 2},
               {3, 3, 7, 3});
}

TEST_CASE("segments skip negative ids, and empty ones hold the identity") {
  const std::vector<Operand> operands{list({3, 4, 5}), list({1, -1, 1}), number(2)};
  CHECK(integers_of(run_operator("UNSORTED_SEGMENT_SUM", operands, int32)) == Dims{0, 8});
  CHECK(integers_of(run_operator("UNSORTED_SEGMENT_PROD", operands, int32)) == Dims{1, 15});
  CHECK(integers_of(run_operator("UNSORTED_SEGMENT_MAX", operands, int32)) == Dims{INT32_MIN, 5});
  CHECK(integers_of(run_operator("SEGMENT_SUM", {list({3, 4, 5}), list({0, 0, 1})}, int32)) == Dims{7, 5});
}

TEST_CASE("SELECT's vector runs along the first axis, and SELECT_V2's along the last") {
  const std::vector<Operand> operands{integers(boolean, {2}, {1, 0}), counted({2, 2}),
                                      integers(int32, {2, 2}, {9, 9, 9, 9})};
  CHECK(integers_of(run_operator("SELECT", operands, int32)) == Dims{0, 1, 9, 9});
  CHECK(integers_of(run_operator("SELECT_V2", operands, int32)) == Dims{0, 9, 2, 9});
  check_result(run_operator("WHERE", {integers(int8, {2, 2}, {0, 3, 4, 0})}, int64), {2, 2}, {0, 1, 1, 0});
}

}  // namespace
}  // namespace qref::test
