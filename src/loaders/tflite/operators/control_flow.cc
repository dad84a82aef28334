// Operators that call subgraphs, and resource variables.
#include "loaders/tflite/op.h"
#include "tensor/elements.h"

namespace qref::tflite {
namespace {

using enum ElementType;

// The subgraph that the row lists at `position`, which must take and give this many values.
const Program& callee(const Op& op, Dim position, Dim arguments, Dim results) {
  const Program& program = *op.statement().subprograms[position];
  require(std::ssize(program.inputs) == arguments && std::ssize(program.outputs) == results,
          "{} has {} inputs and {} outputs, expected {} and {}", program.name, program.inputs.size(),
          program.outputs.size(), arguments, results);
  return program;
}

std::vector<Tensor> arguments_from(const Op& op, Dim first) {
  Values values;
  for (Dim k = first; k < op.input_count(); ++k) values.push_back(op.input(k));
  return op.lowering().tensors(values);
}

void set_results(const Op& op, const std::vector<Tensor>& results) {
  for (Dim k = 0; k < op.output_count(); ++k) op.set_output(op.lowering().constant(results[k]), k);
}

bool is_true(const Tensor& condition) {
  require(condition.type() == boolean && condition.size() == 1, "the condition is {}, expected one bool",
          spec_of(condition));
  return widen<Dim>(condition)[0] != 0;
}

// (condition, arguments...)
void lower_if(Op& op) {
  const Program& then_branch = callee(op, 0, op.input_count() - 1, op.output_count());
  const Program& else_branch = callee(op, 1, op.input_count() - 1, op.output_count());
  const Value condition = op.input_of_type(0, {boolean});
  Runner& runner = op.lowering().runner();
  const Program& taken = is_true(condition.builder().known(condition)) ? then_branch : else_branch;
  set_results(op, runner.call(taken, arguments_from(op, 1), -1));
}

void lower_while(Op& op) {
  const Dim count = op.input_count();
  require(op.output_count() == count, "it has {} inputs and {} outputs, expected as many", count, op.output_count());
  const Program& condition = callee(op, 0, count, 1);
  const Program& body = callee(op, 1, count, count);
  Runner& runner = op.lowering().runner();
  std::vector<Tensor> values = arguments_from(op, 0);
  for (Dim i = 0; is_true(runner.call(condition, values, i)[0]); ++i) values = runner.call(body, std::move(values), i);
  set_results(op, values);
}

// Its name and attributes only let a compiler recognize what the decomposition computes.
void lower_composite(Op& op) {
  const Program& decomposition = callee(op, 0, op.input_count(), op.output_count());
  Runner& runner = op.lowering().runner();
  set_results(op, runner.call(decomposition, arguments_from(op, 0), -1));
}

// That the subgraph has run is state too, so resetting the variables makes it run again.
void lower_call_once(Op& op) {
  const Program& initializer = callee(op, 0, 0, 0);
  Runner& runner = op.lowering().runner();
  Tensor& has_run = runner.variable(text("whether {} has run", initializer.name));
  if (has_run) return;
  has_run = tensor_of_integers(boolean, {}, {1});
  runner.call(initializer, {}, -1);
}

void lower_var_handle(Op& op) {
  op.set_output(op.lowering().constant(tensor_of_integers(int32, {}, {op.statement().resource})));
}

// The variable whose handle is the first input.
Tensor& resource(const Op& op) {
  op.input_of_type(0, {int32});
  Runner& runner = op.lowering().runner();
  return runner.variable(text("resource {}", op.input_integer(0)));
}

void lower_read_variable(Op& op) {
  const Tensor& value = resource(op);
  require(static_cast<bool>(value), "the variable \"{}\" is read before anything is assigned to it",
          op.input_tensor().name);
  op.set_output(op.lowering().constant(value));
}

void lower_assign_variable(Op& op) {
  Tensor& variable = resource(op);
  variable = arguments_from(op, 1)[0];
}

}  // namespace

Rows control_flow_rows() {
  constexpr Count kAny{0, Count::kAny};
  return {
      {"IF", {1, Count::kAny}, kAny, lower_if, "IfOptions", {}, "then_subgraph_index else_subgraph_index"},
      {"WHILE", kAny, kAny, lower_while, "WhileOptions", {}, "cond_subgraph_index body_subgraph_index"},
      {"STABLEHLO_COMPOSITE",
       kAny,
       kAny,
       lower_composite,
       "StableHLOCompositeOptions",
       {},
       "decomposition_subgraph_index"},
      {.name = "CALL_ONCE",
       .inputs = 0,
       .outputs = 0,
       .lower = lower_call_once,
       .options = "CallOnceOptions",
       .subgraphs = "init_subgraph_index",
       .uses_resources = true},
      {"VAR_HANDLE", 0, 1, lower_var_handle, "VarHandleOptions"},
      {.name = "READ_VARIABLE", .inputs = 1, .outputs = 1, .lower = lower_read_variable, .uses_resources = true},
      {.name = "ASSIGN_VARIABLE", .inputs = 2, .outputs = 0, .lower = lower_assign_variable, .uses_resources = true},
  };
}

}  // namespace qref::tflite
