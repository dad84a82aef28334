// Control flow, and state that lasts from run to run.
#include "loaders/tflite/models.h"
#include "qref/c_api.h"
#include "qref/reproducer.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test {
namespace {

Tensor list(const Dims& values) { return integers(int32, {std::ssize(values)}, values); }

Dims step(Interpreter& interpreter, const Tensor& x) {
  unwrap(interpreter.set_input("x", x));
  unwrap(interpreter.run());
  return integers_of(interpreter.outputs()[0]);
}

// y is the largest x so far, and at least the 5 that the second subgraph assigns.
std::string running_maximum(bool initializes = true) {
  TfliteModel model;
  const auto handle = [&] {
    const Dim tensor = model.tensor("name: \"handle\", type: RESOURCE");
    model.add("VAR_HANDLE", {}, {tensor}, "shared_name: \"largest\"");
    return tensor;
  };
  if (initializes) model.add("CALL_ONCE", {}, {}, "init_subgraph_index: 1");
  const Dim largest = handle();
  const Dim before = model.result("before", int32);
  const Dim y = model.output("y", int32);
  model.add("READ_VARIABLE", {largest}, {before});
  model.add("MAXIMUM", {model.input("x", int32, {1}), before}, {y});
  model.add("ASSIGN_VARIABLE", {largest, y}, {});
  model.begin_subgraph();
  model.add("ASSIGN_VARIABLE", {handle(), model.constant(list({5}))}, {});
  return model.bytes();
}

TEST_CASE("a resource is shared by name, initialized once, and kept until it is reset") {
  Interpreter interpreter = unwrap(Interpreter::create(unwrap(Model::parse(running_maximum()))));
  CHECK(step(interpreter, list({1})) == Dims{5});
  CHECK(step(interpreter, list({8})) == Dims{8});
  CHECK(step(interpreter, list({6})) == Dims{8});
  interpreter.reset_variables();
  CHECK(step(interpreter, list({2})) == Dims{5});
  check_failure(try_model(running_maximum(false), {{"x", list({1})}}).status(), Verdict::invalid,
                {"read before anything is assigned"});
}

TEST_CASE("C: variables are reset") {
  const std::string file = running_maximum();
  qref_context* context = qref_context_create();
  qref_model* model = nullptr;
  qref_interpreter* interpreter = nullptr;
  REQUIRE(qref_model_parse(context, file.data(), std::ssize(file), &model) == QREF_OK);
  REQUIRE(qref_interpreter_create(context, model, &interpreter) == QREF_OK);
  const auto run = [&](std::int32_t value) {
    qref_tensor* y = nullptr;
    REQUIRE(qref_set_input_bytes(context, interpreter, "x", &value, 4) == QREF_OK);
    REQUIRE(qref_run(context, interpreter) == QREF_OK);
    REQUIRE(qref_get_tensor(context, interpreter, "y", &y) == QREF_OK);
    REQUIRE(qref_tensor_copy(context, y, &value, 4) == QREF_OK);
    qref_tensor_free(y);
    return value;
  };
  CHECK(run(9) == 9);
  CHECK(run(6) == 9);
  CHECK(qref_reset_variables(context, interpreter) == QREF_OK);
  CHECK(run(6) == 6);
  CHECK(qref_reset_variables(context, nullptr) == QREF_USAGE);
  qref_interpreter_free(interpreter);
  qref_model_free(model);
  qref_context_free(context);
}

TEST_CASE("a variable tensor starts at its zero point if it is int8, and as an output gives its final value") {
  TfliteModel model;
  const Dim x = model.input("x", int8, {1});
  const Dim state = model.variable("state", int8, {1}, scaled(1, -4));
  model.list_output(state);
  model.add("MAXIMUM", {x, state}, {state});
  Interpreter interpreter = unwrap(Interpreter::create(unwrap(Model::parse(model.bytes()))));
  const auto run = [&](Dim value) { return step(interpreter, integers(int8, {1}, {value}))[0]; };
  CHECK(run(-9) == -4);
  CHECK(run(3) == 3);
  CHECK(run(1) == 3);
  interpreter.reset_variables();
  CHECK(run(1) == 1);
}

// Doubles the length of x for as long as any of `flags` is set, dropping one flag each time.
std::string doubling_loop() {
  TfliteModel model;
  const auto arguments = [&] {
    const Dim x = model.input("x", int32, {1});
    return Dims{x, model.input("flags", boolean, {-1})};
  };
  Dims in = arguments();
  const Dim y = model.output("y", int32);
  model.add("WHILE", in, {y, model.result("rest", boolean)}, "cond_subgraph_index: 2, body_subgraph_index: 1");
  model.begin_subgraph();
  in = arguments();
  model.add("TILE", {in[0], model.constant(list({2}))}, {model.output("doubled", int32)});
  model.add("SLICE", {in[1], model.constant(list({1})), model.constant(list({-1}))}, {model.output("rest", boolean)});
  model.begin_subgraph();
  in = arguments();
  model.add("REDUCE_ANY", {in[1], model.constant(list({0}))}, {model.output("go", boolean)});
  return model.bytes();
}

TEST_CASE("a loop may change shapes, or not run at all") {
  const auto run = [](const Dims& flags) {
    return integers_of(run_model(doubling_loop(), {{"x", list({7})}, {"flags", integers(boolean, {3}, flags)}})[0]);
  };
  CHECK(run({0, 1, 0}) == Dims{7, 7, 7, 7});
  CHECK(run({0, 0, 0}) == Dims{7});
}

TEST_CASE("IF runs one branch, and a subgraph cannot call itself") {
  const auto branching = [](const std::string& options) {
    TfliteModel model;
    const Dim condition = model.input("condition", boolean, {});
    model.add("IF", {condition, model.constant(list({3}))}, {model.output("y", int32)}, options);
    for (const char* op : {"NEG", "SIGN"}) {
      model.begin_subgraph();
      const Dim x = model.input("x", int32, {1});
      model.add(op, {x}, {model.output("y", int32)});
    }
    return model.bytes();
  };
  const std::string file = branching("then_subgraph_index: 1, else_subgraph_index: 2");
  CHECK(integers_of(run_model(file, {{"condition", integers(boolean, {}, {1})}})[0]) == Dims{-3});
  CHECK(integers_of(run_model(file, {{"condition", integers(boolean, {}, {0})}})[0]) == Dims{1});
  check_failure(try_model(branching("then_subgraph_index: 1")).status(), Verdict::unsupported, {"calls itself"});
  check_failure(try_model(branching("then_subgraph_index: 3")).status(), Verdict::invalid, {"subgraph 3"});
}

TEST_CASE("diff follows state to the operator at fault, and that is written as a model of its own") {
  const auto alone = [](const std::string& file, const std::vector<NamedTensor>& inputs, const Tensor& wrong) {
    const Model model = unwrap(Model::parse(file));
    const DiffReport report = unwrap(diff(model, inputs, {{"y", wrong}}, {}));
    REQUIRE(report.first);
    return unwrap(reproducer(model, *report.first, {}));
  };
  const CaseContents maximum = alone(running_maximum(), {{"x", list({1})}}, list({1}));
  CHECK(maximum.ops == std::vector<std::string>{"MAXIMUM"});
  CHECK(integers_of(run_model(maximum.model.bytes, {{"x", list({1})}, {"before", list({5})}})[0]) == Dims{5});

  const Tensor flags = integers(boolean, {2}, {1, 0});
  const CaseContents loop = alone(doubling_loop(), {{"x", list({7})}, {"flags", flags}}, list({7, 8}));
  CHECK(integers_of(run_model(loop.model.bytes, {{"x", list({4})}, {"flags", flags}})[0]) == Dims{4, 4});
}

TEST_CASE("a variable that an earlier operator changed becomes an input of the excerpt") {
  // Two cells share their state: h = x + 2h gives 1, and then 3.
  const auto real = [](const Shape& shape, double value) { return floats(float32, shape, {value}); };
  TfliteModel two_cells;
  const Dims operands{two_cells.input("x", float32, {1, 1}), two_cells.constant(real({1, 1}, 1)),
                      two_cells.constant(real({1, 1}, 2)), two_cells.constant(real({1}, 0)),
                      two_cells.variable("h", float32, {1, 1})};
  for (const char* name : {"first", "second"}) two_cells.add("RNN", operands, {two_cells.output(name, float32)});
  const Model model = unwrap(Model::parse(two_cells.bytes()));
  const Tensor one = real({1, 1}, 1);
  const DiffReport report = unwrap(diff(model, {{"x", one}}, {{"first", one}, {"second", real({1, 1}, 4)}}, {}));
  REQUIRE(report.first);
  const CaseContents alone = unwrap(reproducer(model, *report.first, {}));
  REQUIRE(alone.inputs.size() == 2);
  CHECK(identical(alone.inputs[1].value, one));
  const std::vector<Tensor> results = run_model(alone.model.bytes, {{"x", one}, {"h", real({1, 1}, 5)}});
  CHECK(floats_of(results.at(0)) == std::vector{11.0});
  CHECK(floats_of(results.at(1)) == std::vector{11.0});
}

}  // namespace
}  // namespace qref::test
