#include "models.h"

#include "loaders/nnapi/codes.h"
#include "loaders/nnapi/writer.h"
#include "support/catch.h"
#include "support/seeds.h"

namespace qref::test {
namespace {

using nnapi::Lifetime;

Result<std::vector<Tensor>> run_on(const Model& model, const Args& inputs, const std::string& kernels) {
  Result<Interpreter> interpreter = Interpreter::create(model, {.kernels = kernels});
  if (!interpreter.ok()) return interpreter.status();
  std::size_t position = 0;
  for (const Arg& input : inputs) {
    if (input.operand.lifetime != Lifetime::SUBGRAPH_INPUT) continue;
    if (Status bound = interpreter->set_input(position++, input.value); !bound.ok()) return bound;
  }
  if (Status ran = interpreter->run(); !ran.ok()) return ran;
  return interpreter->outputs();
}

// The text form cannot spell a large constant, so each becomes an input.
void save_as_seed(nnapi::Model model, const Args& inputs) {
  Bindings bindings;
  const auto bind = [&](const Tensor& value) { bindings.emplace("input" + std::to_string(bindings.size()), value); };
  for (const Arg& input : inputs) {
    if (input.operand.lifetime == Lifetime::SUBGRAPH_INPUT) bind(input.value);
  }
  for (std::size_t k = 0; k < std::min(inputs.size(), model.main.operands.size()); ++k) {
    nnapi::Operand& operand = model.main.operands[k];
    if (operand.lifetime != Lifetime::CONSTANT_COPY || operand.data.size() == 1 || operand.data.size() == 4) continue;
    operand.lifetime = Lifetime::SUBGRAPH_INPUT;
    model.main.input_indexes.push_back(k);
    bind(inputs[k].value);
  }
  (void)status_of([&] { save_seed(nnapi::write_text(model), bindings, {}); });
}

std::vector<Tensor> results_of(const Example& example) {
  const auto results =
      try_nnapi({.main = one_operation(example.type, example.inputs, example.outputs)}, example.inputs);
  INFO(results.status().message());
  REQUIRE(results.ok());
  return *results;
}

void check_close(const Tensor& found, const Tensor& expected) {
  CHECK(found.type() == expected.type());
  REQUIRE(found.shape() == expected.shape());
  const double tolerance = expected.type() == float32 ? 2.4e-7 : expected.type() == float16 ? 2e-3 : 0;
  CHECK_THAT(floats_of(found), Catch::Matchers::Approx(floats_of(expected)).epsilon(tolerance));
}

}  // namespace

Arg::Arg(int number) : Arg(Arg(INT32, {}, {static_cast<double>(number)}).constant()) {}
Arg::Arg(bool flag) : Arg(Arg(BOOL, {}, {flag ? 1.0 : 0.0}).constant()) {}
Arg::Arg(double number) : Arg(Arg(FLOAT32, {}, {number}).constant()) {}

Arg::Arg(nnapi::OperandType type, const Shape& shape, const Numbers& values, double scale, int zero_point)
    : operand{.type = type,
              .dimensions = {shape.begin(), shape.end()},
              .scale = static_cast<float>(scale),
              .zero_point = zero_point,
              .lifetime = Lifetime::SUBGRAPH_INPUT} {
  REQUIRE((values.empty() || std::ssize(values) == element_count(shape)));
  value = floats(nnapi::facts(type).element, shape, values.empty() ? Numbers(element_count(shape)) : values);
}

Arg Arg::constant() const {
  Arg result = *this;
  const std::string bytes = pack(value);
  result.operand.lifetime = Lifetime::CONSTANT_COPY;
  result.operand.data.assign(bytes.begin(), bytes.end());
  return result;
}

Arg Arg::omitted() const {
  Arg result = *this;
  result.operand.lifetime = Lifetime::NO_VALUE;
  return result;
}

Arg Arg::shapeless() const {
  Arg result = *this;
  result.operand.dimensions.clear();
  return result;
}

Arg f32(const Shape& shape, const Numbers& values) { return {TENSOR_FLOAT32, shape, values}; }
Arg f16(const Shape& shape, const Numbers& values) { return {TENSOR_FLOAT16, shape, values}; }
Arg i32(const Shape& shape, const Numbers& values, double scale) { return {TENSOR_INT32, shape, values, scale}; }
Arg b8(const Shape& shape, const Numbers& values) { return {TENSOR_BOOL8, shape, values}; }
Arg list(const Numbers& values) { return i32({std::ssize(values)}, values).constant(); }

Arg u8(const Shape& shape, const Numbers& values, double scale, int zero_point) {
  return {TENSOR_QUANT8_ASYMM, shape, values, scale, zero_point};
}

Arg i8(const Shape& shape, const Numbers& values, double scale, int zero_point) {
  return {TENSOR_QUANT8_ASYMM_SIGNED, shape, values, scale, zero_point};
}

Arg per_channel(const Shape& shape, const Numbers& values, const std::vector<float>& scales, unsigned axis) {
  Arg result(TENSOR_QUANT8_SYMM_PER_CHANNEL, shape, values);
  result.operand.channel_scales = scales;
  result.operand.channel_dim = axis;
  return result;
}

nnapi::Subgraph one_operation(nnapi::OperationType type, const Args& inputs, const Args& outputs) {
  nnapi::Subgraph subgraph{.operations = {{.type = type}}};
  for (const Arg& input : inputs) {
    if (input.operand.lifetime == Lifetime::SUBGRAPH_INPUT) subgraph.input_indexes.push_back(subgraph.operands.size());
    subgraph.operations[0].inputs.push_back(subgraph.operands.size());
    subgraph.operands.push_back(input.operand);
  }
  for (const Arg& output : outputs) {
    subgraph.output_indexes.push_back(subgraph.operands.size());
    subgraph.operands.push_back(output.operand);
    subgraph.operands.back().lifetime = Lifetime::SUBGRAPH_OUTPUT;
  }
  subgraph.operations[0].outputs = subgraph.output_indexes;
  return subgraph;
}

Result<std::vector<Tensor>> try_nnapi(const nnapi::Model& model, const Args& inputs, const LoadOptions& options) {
  const Result<Model> loaded = nnapi::load(model, options);
  if (!loaded.ok()) return loaded.status();
  save_as_seed(model, inputs);
  const auto plain = run_on(*loaded, inputs, "plain");
  const auto tuned = run_on(*loaded, inputs, "tuned");
  REQUIRE(plain.status().message() == tuned.status().message());
  for (std::size_t i = 0; plain.ok() && i < plain->size(); ++i) CHECK(identical((*plain)[i], (*tuned)[i]));
  return plain;
}

Tensor result_of(const Example& example) { return results_of(example).at(0); }

void check_examples(const std::vector<Example>& examples) {
  for (const Example& example : examples) {
    INFO("row " << &example - examples.data() << ": " << nnapi::name_of(example.type));
    const std::vector<Tensor> results = results_of(example);
    for (std::size_t i = 0; i < results.size(); ++i) check_close(results[i], example.outputs[i].value);
  }
}

void check_refusals(const std::vector<Refusal>& refusals) {
  for (const Refusal& refusal : refusals) {
    const nnapi::Model model{.main = one_operation(refusal.type, refusal.inputs, refusal.outputs)};
    INFO("row " << &refusal - refusals.data() << ": " << nnapi::name_of(refusal.type));
    check_failure(try_nnapi(model, refusal.inputs).status(), refusal.verdict, {refusal.phrase});
  }
}

}  // namespace qref::test
