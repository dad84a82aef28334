#include "loaders/tflite/models.h"
#include "support/catch.h"

namespace qref::test {
namespace {

Tensor vector_of(const Dims& values) { return integers(int32, {std::ssize(values)}, values); }

TEST_CASE("RESHAPE takes its shape from an int32 vector, and otherwise from its options") {
  const Tensor x = integers(int8, {2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(run_operator("RESHAPE", {x, vector_of({-1, 2})}, int8, "new_shape: [6]").shape() == Shape{3, 2});
  CHECK(run_operator("RESHAPE", {x, integers(int32, {1, 2}, {3, 2})}, int8, "new_shape: [6]").shape() == Shape{6});
  CHECK(run_operator("RESHAPE", {integers(int8, {1, 1}, {7})}, int8, "new_shape: [0]").shape().empty());
  check_failure(try_operator("RESHAPE", {x, vector_of({-1, -1})}, {int8}).status(), Verdict::invalid, {"one -1"});
  check_failure(try_operator("RESHAPE", {x, vector_of({-1, 4})}, {int8}).status(), Verdict::invalid, {"6 elements"});
}

TEST_CASE("RANGE adds its step again and again") {
  // Ten float32 additions of 0.1f give 1 + 2^-23, where one multiplication gives 1.
  const auto real = [](double value) { return floats(float32, {}, {value}); };
  const Tensor y = run_operator("RANGE", {real(0), real(1.05), real(0.1)}, float32);
  REQUIRE(y.shape() == Shape{11});
  CHECK(floats_of(y)[10] == 1 + 0x1p-23);

  const auto whole = [](Dim value) { return integers(int64, {}, {value}); };
  CHECK(integers_of(run_operator("RANGE", {whole(7), whole(0), whole(-3)}, int64)) == Dims{7, 4, 1});
  CHECK(integers_of(run_operator("RANGE", {whole(INT64_MIN), whole(INT64_MAX), whole(INT64_MAX)}, int64)) ==
        Dims{INT64_MIN, -1, INT64_MAX - 1});
}

}  // namespace
}  // namespace qref::test
