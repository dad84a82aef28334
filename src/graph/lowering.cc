#include "graph/lowering.h"

#include <algorithm>

#include "ops/movement.h"
#include "tensor/error.h"

namespace qref {
namespace {

// `value` after the same last reshapes and transposes that `result` went through.
Value moved_like(Value result, Value value) {
  const Node* producer = result.builder().recent_producer(result);
  if (producer == nullptr ||
      (producer->op.as<ops::Reshape>() == nullptr && producer->op.as<ops::Transpose>() == nullptr))
    return value;
  const Node move = *producer;
  const Value before(&result.builder(), move.inputs[0]);
  value = moved_like(before, value);
  return value.shape() == before.shape() ? result.builder().add(move.op, {value})[0] : value;
}

}  // namespace

Lowering::Lowering(Builder& builder, const Program& program, const Operation& operation, Values inputs,
                   Arithmetic arithmetic, Runner* runner, Keeps keeps)
    : builder_(builder),
      program_(program),
      operation_(operation),
      inputs_(std::move(inputs)),
      arithmetic_(arithmetic),
      runner_(runner),
      keeps_(std::move(keeps)),
      outputs_(operation.outputs.size()) {}

Value Lowering::input(Dim index) const {
  require(index < input_count(), "there are {} inputs, expected at least {}", input_count(), index + 1);
  require(static_cast<bool>(inputs_[index]), "input {} is omitted, but it is required", index);
  return inputs_[index];
}

Value Lowering::optional_input(Dim index) const { return index < input_count() ? inputs_[index] : Value(); }

bool Lowering::has_output(Dim index) const { return index < output_count() && operation_.outputs[index] != kOmitted; }

const TensorInfo& Lowering::declared_output(Dim index) const {
  require(has_output(index), "output {} is missing, but it is required", index);
  return program_.tensors[operation_.outputs[index]].info;
}

void Lowering::set_output(Dim index, Value value) {
  if (!has_output(index)) return;
  const TensorInfo& declared = declared_output(index);
  const bool type_agrees = declared.type == ElementType::undefined || declared.type == value.type();
  if (!type_agrees || !matches(value.shape(), declared.shape)) {
    invalid("output \"{}\" is declared as {}, but the operation gives {}", declared.name, describe(declared),
            value.spec());
  }
  outputs_[index] = value;
  // The value that is rounded to a result is seen in the result's layout, not the IR's.
  for (Inner& inner : inner_) {
    if (inner.name == declared.name + ".unrounded") inner.value = moved_like(value, inner.value);
  }
}

std::string Lowering::inner_name(std::string_view role) const {
  return text("{}.{}", program_.tensors[operation_.first_output()].info.name, role);
}

void Lowering::expose(std::string_view role, Value value) {
  if (value && operation_.first_output() != kOmitted) inner_.push_back({inner_name(role), value});
}

bool Lowering::is_kept(std::string_view role) const {
  return keeps_ && operation_.first_output() != kOmitted && keeps_(inner_name(role));
}

Runner& Lowering::runner() {
  defer_to_run();
  used_runner_ = true;
  return *runner_;
}

void Lowering::defer_to_run() const {
  if (runner_ == nullptr) throw NotKnownYet{};
}

std::vector<Tensor> Lowering::tensors(const Values& values) const {
  std::vector<Tensor> elements;
  for (const Value value : values) elements.push_back(value ? builder_.known(value) : Tensor());
  return elements;
}

Values Lowering::constants(const std::vector<Tensor>& elements) const {
  Values values;
  for (const Tensor& tensor : elements) values.push_back(builder_.constant(tensor));
  return values;
}

Lowering::Outcome Lowering::run() && {
  within(operation_.info, [&] {
    operation_.lower(*this);
    for (Dim index = 0; index < output_count(); ++index) {
      require(!has_output(index) || outputs_[index], "it lists an output {}, which it does not give", index);
    }
  });
  return {std::move(outputs_), std::move(inner_), used_runner_};
}

}  // namespace qref
