// The limits on work and memory, and cancelling.
#include "graph/work.h"
#include "ops/fourier.h"
#include "ops/gru.h"
#include "ops/lstm.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/products.h"
#include "ops/quantized_lstm.h"
#include "ops/regions.h"
#include "ops/suppression.h"
#include "support/catch.h"
#include "support/helpers.h"
#include "tensor/error.h"

namespace qref::test {
namespace {

// The work of a node on float tensors of these shapes, beyond 256 to start it and 1 for each element.
template <class Op>
Dim terms(Op op, const std::vector<Shape>& operands, const Shape& result) {
  ops::Specs in;
  Dim elements = element_count(result);
  for (const Shape& shape : operands) {
    in.push_back({float32, shape});
    elements += element_count(shape);
  }
  return work_of(ops::Operator(std::move(op)), in, ops::Specs{{float32, result}}) - 256 - elements;
}

TEST_CASE("work counts the terms of each kind of sum") {
  CHECK(terms(ops::Tile{}, {{3}}, {30}) == 0);
  CHECK(terms(ops::MatMul{}, {{2, 3, 5}, {5, 7}}, {2, 3, 7}) == 2 * 3 * 7 * 5);
  CHECK(terms(ops::Conv{}, {{1, 9, 4}, {6, 3, 2}}, {1, 7, 6}) == 7 * 6 * 3 * 2);
  CHECK(terms(ops::TransposeConv{}, {{1, 7, 2}, {6, 3, 2}}, {1, 9, 6}) == 9 * 6 * 3 * 2);
  // A window of 1000 covers only the 9 pixels that there are.
  CHECK(terms(ops::Pool{.window = {{.size = 2}, {.size = 1000}}}, {{1, 5, 9, 3}}, {1, 4, 1, 3}) == 4 * 3 * 2 * 9);
  CHECK(terms(ops::Fourier{{1, 2}}, {{3, 8, 4}}, {3, 8, 4}) == 96 * (3 + 2));
  CHECK(terms(ops::RoiAlign{.samples_y = 2, .samples_x = 3}, {{1, 8, 8, 5}}, {1, 2, 2, 5}) == 20 * 4 * 6);
  CHECK(terms(ops::RoiMaxPool{}, {{1, 8, 8, 5}}, {1, 2, 2, 5}) == 20 * 5 * 5);
  // 10 steps of a batch of 2 meet W and R, but not the state h.
  CHECK(terms(ops::Gru{}, {{10, 2, 3}, {15, 3}, {15, 5}, {15}, {15}, {2, 5}}, {10, 2, 5}) == 20 * (45 + 75));
  // Likewise, and they meet the projection, but not the state c.
  CHECK(terms(ops::Lstm{}, {{10, 2, 3}, {20, 3}, {20, 4}, {20}, {20}, {2, 4}, {2}, {2, 5}, {15}, {20}, {4, 5}, {4}},
              {10, 2, 4}) == 20 * (60 + 80 + 20));
  CHECK(terms(ops::QuantizedLstm{}, {{2, 3}, {2, 5}, {2, 5}, {5, 3}, {5, 5}}, {2, 5}) == 2 * (15 + 25));

  const ops::Specs huge(2, {int8, {Dim{1} << 31, Dim{1} << 31}});
  CHECK(work_of(ops::Operator(ops::MatMul{}), huge, huge) == INT64_MAX);
}

TEST_CASE("boxes cost what their values ask for") {
  // Three of the four boxes are candidates, and two may be taken.
  const std::vector boxes{floats(float32, {4, 1, 4}, std::vector(16, 0.0)), floats(float32, {4, 1}, {1, 0, 1, 1})};
  CHECK(ops::NonMaxSuppression{.score_threshold = 0.5F, .limit_per_class = 2}.work(boxes) == 6);

  // A region of 100 x 100 has that many samples, each of four terms, however small the image is.
  const std::vector region{floats(float32, {1, 1, 1, 1}, {7}), floats(float32, {1, 4}, {0, 0, 100, 100}),
                           integers(int32, {1}, {0})};
  CHECK(floats_of(plain(ops::RoiAlign{.most_terms = 40'000}, region)) == std::vector{7.0});
  check_failure(status_of([&] { plain(ops::RoiAlign{.most_terms = 39'999}, region); }), Verdict::unsupported,
                {"work limit"});
}

std::string model_of(const std::string& graph) {
  return "ir_version: 10 opset_import { version: 21 } graph {" + graph + "output { name: 'y' } }";
}

std::string list(const std::string& name, const Dims& values) {
  return text("initializer {{ name: '{}' data_type: 7 dims: {} int64_data: {} }}", name, values.size(), values);
}

const std::string kInput = "input { name: 'x' type { tensor_type { elem_type: 1 } } }";
const std::string kSquare = kInput + "node { op_type: 'MatMul' input: ['x', 'x'] output: 'y' }";
const Bindings kOnes{{"x", floats(float32, {100, 100}, std::vector(10'000, 1.0))}};

Status with_work(Dim work, const std::string& graph, const Bindings& inputs = {}) {
  return try_model(model_of(graph), inputs, {}, {.limits = {.work = work}}).status();
}

TEST_CASE("the work limit holds for a run, whichever kernels it uses", "[protobuf]") {
  CHECK(with_work(1'100'000, kSquare, kOnes).ok());
  check_failure(with_work(1'000'000, kSquare, kOnes), Verdict::unsupported, {"(MatMul)", "work limit of 1000000"});
}

TEST_CASE("it holds for constants that are folded, and for those that decide a shape at load", "[protobuf]") {
  const std::string ones = list("n", {1000, 1000}) + R"(node { op_type: "ConstantOfShape" input: "n" output: "a"
      attribute { name: "value" type: TENSOR t { data_type: 7 dims: 1 int64_data: 1 } } })";
  check_failure(with_work(100'000, ones + "node { op_type: 'Neg' input: 'a' output: 'y' }"), Verdict::unsupported,
                {"work limit"});

  const std::string shaped = model_of(ones + list("one", {1}) + R"(
      node { op_type: "ReduceMax" input: "a" output: "most" } node { op_type: "Reshape" input: ["most", "one"] output: "s" }
      node { op_type: "ConstantOfShape" input: "s" output: "y" })");
  CHECK(Model::parse(shaped).ok());
  check_failure(Model::parse(shaped, {.limits = {.work = 100'000}}).status(), Verdict::unsupported, {"work limit"});
  // `a` alone fits, but not beside the values that it is made from.
  check_failure(Model::parse(shaped, {.limits = {.memory_bytes = 8'000'000}}).status(), Verdict::unsupported,
                {"computed parameters", "memory limit"});
}

TEST_CASE("it counts every round of a loop, and starts anew with each run", "[protobuf]") {
  const auto loop = [](Dim rounds) {
    return list("n", {rounds}) + kInput + R"(
      node { op_type: "Loop" input: ["n", "", "x"] output: "y" attribute { name: "body" type: GRAPH g {
        input { name: "i" } input { name: "go" } input { name: "a" }
        node { op_type: "MatMul" input: ["a", "x"] output: "b" } output { name: "go" } output { name: "b" } } } })";
  };
  check_failure(with_work(2'500'000, loop(3), kOnes), Verdict::unsupported, {"(Loop)", "work limit"});
  const Model model = unwrap(Model::parse(model_of(loop(2)), {.limits = {.work = 2'500'000}}));
  Interpreter interpreter = unwrap(Interpreter::create(model));
  unwrap(interpreter.set_input("x", kOnes.at("x")));
  CHECK(interpreter.run().ok());
  CHECK(interpreter.run().ok());
}

TEST_CASE("tensors that each fit the memory limit may not fit it together", "[protobuf]") {
  const LoadOptions options{.limits = {.memory_bytes = 12'000}};
  const std::string sum = "node { op_type: 'Add' input: ['a', 'b'] output: 'y' }";
  const std::string ranges = list("zero", {0}) + list("n", {1000}) + list("one", {1}) + R"(
      node { op_type: "Range" input: ["zero", "n", "one"] output: "a" }
      node { op_type: "Range" input: ["zero", "n", "one"] output: "b" })";
  check_failure(Model::parse(model_of(ranges + sum), options).status(), Verdict::unsupported, {"memory limit"});

  const std::string type = "type { tensor_type { elem_type: 7 shape { dim { dim_value: 1000 } } } }";
  const Model model =
      unwrap(Model::parse(model_of(text("input {{ name: 'a' {0} }} input {{ name: 'b' {0} }}", type) + sum), options));
  check_failure(unwrap(Interpreter::create(model)).set_random_inputs(1), Verdict::unsupported, {"memory limit"});
}

TEST_CASE("a run can be cancelled before and after a long kernel, but not during it", "[protobuf]") {
  const Model model = unwrap(Model::parse(model_of(kSquare)));
  for (const int allowed : {0, 1, 2}) {
    int calls = 0;
    Interpreter interpreter =
        unwrap(Interpreter::create(model, {.on_progress = [&](Dim, Dim) { return calls++ < allowed; }}));
    unwrap(interpreter.set_input("x", kOnes.at("x")));
    CHECK(interpreter.run().ok() == (allowed == 2));
    CHECK(calls == std::min(allowed + 1, 2));
    CHECK(interpreter.outputs().empty() == (allowed < 2));
  }
}

}  // namespace
}  // namespace qref::test
