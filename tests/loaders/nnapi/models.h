// Small NNAPI models for tests, as plain structs.
#pragma once

#include <string>
#include <vector>

#include "qref/nnapi.h"
#include "support/helpers.h"

namespace qref::test {

using enum nnapi::OperandType;
using enum nnapi::OperationType;
using Numbers = std::vector<double>;

/// An operand, with the value that it is given or is expected to get. A number alone is a constant scalar.
struct Arg {
  Arg(int number);
  Arg(bool flag);
  Arg(double number);
  Arg(nnapi::OperandType type, const Shape& shape, const Numbers& values, double scale = 0, int zero_point = 0);

  /// The same with its value in the model, with no value, or with no declared shape.
  Arg constant() const;
  Arg omitted() const;
  Arg shapeless() const;

  nnapi::Operand operand;
  Tensor value;  ///< All zeros if no values were listed.
};
using Args = std::vector<Arg>;

Arg f32(const Shape& shape, const Numbers& values = {});
Arg f16(const Shape& shape, const Numbers& values = {});
Arg i32(const Shape& shape, const Numbers& values = {}, double scale = 0);
Arg b8(const Shape& shape, const Numbers& values = {});
Arg u8(const Shape& shape, const Numbers& values = {}, double scale = 1, int zero_point = 0);
Arg i8(const Shape& shape, const Numbers& values = {}, double scale = 1, int zero_point = 0);
Arg per_channel(const Shape& shape, const Numbers& values, const std::vector<float>& scales, unsigned axis);
Arg list(const Numbers& values);  ///< A constant TENSOR_INT32 vector.

nnapi::Subgraph one_operation(nnapi::OperationType type, const Args& inputs, const Args& outputs);

/// Runs a model on those of `inputs` that are model inputs. Fails the test unless plain and tuned kernels agree.
Result<std::vector<Tensor>> try_nnapi(const nnapi::Model& model, const Args& inputs, const LoadOptions& options = {});

struct Example {
  nnapi::OperationType type;
  Args inputs;
  Args outputs;
};

/// The first output of an example that must run.
Tensor result_of(const Example& example);

/// Integers must match exactly, and floats to about two units in the last place.
void check_examples(const std::vector<Example>& examples);

struct Refusal {
  nnapi::OperationType type;
  Args inputs;
  Args outputs;
  std::string phrase;
  Verdict verdict = Verdict::invalid;
};
void check_refusals(const std::vector<Refusal>& refusals);

}  // namespace qref::test
