#include "verify/diff/severity.h"

#include <cmath>
#include <map>

#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test {
namespace {

// A softmax's 1001 scores in steps of 1/256. Their root mean square is 0.0145, so one step is gross beside it.
std::vector<float> sparse_scores() {
  std::vector<float> scores(1001);
  scores[3] = 102 / 256.0F;
  scores[17] = 51 / 256.0F;
  scores[400] = 33 / 256.0F;
  scores[900] = 7 / 256.0F;
  return scores;
}

TensorDiff off_by(const std::vector<float>& expected, const std::map<Dim, float>& errors) {
  TensorDiff tensor;
  std::vector<float> device = expected;
  for (const auto& [at, error] : errors) {
    device[at] += error;
    tensor.wrong.push_back(at);
  }
  tensor.device = unwrap(Tensor::copy({std::ssize(device)}, device));
  tensor.expected = unwrap(Tensor::copy({std::ssize(expected)}, expected));
  tensor.own = compare(tensor.device, tensor.expected);
  return tensor;
}

TEST_CASE("Two dequantized scores that are one step off are easy to fit, however small the others are", "[verify]") {
  const TensorDiff tensor = off_by(sparse_scores(), {{3, 1 / 256.0F}, {17, -1 / 256.0F}});
  REQUIRE(is_gross(tensor));
  CHECK(is_easy_to_fit(tensor));
}

TEST_CASE("One step is easy to fit where all the scores are equal", "[verify]") {
  CHECK(is_easy_to_fit(off_by({2.0F / 256}, {{0, 1.0F / 256}})));
  CHECK(is_easy_to_fit(off_by({0, 0, 0, 0}, {{2, 1.0F / 256}})));
}

TEST_CASE("A gross error among floats that have no step is not easy to fit", "[verify]") {
  for (const float error : {1.7F, 1000.0F})
    CHECK_FALSE(is_easy_to_fit(off_by({0.31F, -1.27F, 0.83F, 2.09F}, {{1, error}})));
  CHECK_FALSE(is_easy_to_fit(off_by(sparse_scores(), {{3, NAN}})));
}

}  // namespace
}  // namespace qref::test
