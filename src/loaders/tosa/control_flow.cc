#include "loaders/tosa/control_flow.h"

#include <algorithm>

#include "graph/expressions.h"
#include "graph/lowering.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::tosa {
namespace {

Declarations declarations(const Program& graph, const std::vector<TensorId>& ids) {
  Declarations found;
  for (const TensorId id : ids) found.push_back(&graph.tensors[id].info);
  return found;
}

// An extent that either leaves open agrees with any.
bool agree(const TensorInfo& a, const TensorInfo& b) {
  if (a.type != b.type) return false;
  if (!a.shape || !b.shape) return true;
  return std::equal(a.shape->begin(), a.shape->end(), b.shape->begin(), b.shape->end(),
                    [](Dim x, Dim y) { return x == y || x == kUnknownExtent || y == kUnknownExtent; });
}

void check_lists(std::string_view our_name, const Declarations& ours, std::string_view their_name,
                 const Declarations& theirs) {
  require(ours.size() == theirs.size(), "it has {} {}, but there are {} {}", ours.size(), our_name, theirs.size(),
          their_name);
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (agree(*ours[i], *theirs[i])) continue;
    invalid("\"{}\" among its {} is {}, but \"{}\" among the {} is {}", ours[i]->name, our_name, describe(*ours[i]),
            theirs[i]->name, their_name, describe(*theirs[i]));
  }
}

void check_condition(const TensorInfo& condition) {
  const Shape shape = condition.shape.value_or(Shape{});
  const bool is_single = std::all_of(shape.begin(), shape.end(), [](Dim n) { return n == 1 || n == kUnknownExtent; });
  require(condition.type == ElementType::boolean && is_single, "the condition \"{}\" is {}, expected one bool",
          condition.name, describe(condition));
}

bool is_true(const Tensor& condition) {
  require(condition.size() == 1, "the condition has shape {}, expected one element", condition.shape());
  return widen<Dim>(condition)[0] != 0;
}

void set_outputs(Lowering& op, const std::vector<Tensor>& results) {
  for (Dim i = 0; i < std::ssize(results); ++i) op.set_output(i, op.constant(results[i]));
}

}  // namespace

Lower cond_if(const Declarations& inputs, const Declarations& outputs, const Subprogram& then_graph,
              const Subprogram& else_graph) {
  require(!inputs.empty(), "it has no inputs, but needs a condition");
  check_condition(*inputs[0]);
  const Declarations arguments(inputs.begin() + 1, inputs.end());
  for (const Subprogram& graph : {then_graph, else_graph}) {
    check_lists("arguments", arguments, text("inputs of \"{}\"", graph->name), declarations(*graph, graph->inputs));
    check_lists("outputs", outputs, text("outputs of \"{}\"", graph->name), declarations(*graph, graph->outputs));
  }
  return [then_graph, else_graph](Lowering& op) {
    Runner& runner = op.runner();
    const std::vector<Tensor> operands = op.tensors(op.inputs());
    const Program& taken = is_true(operands[0]) ? *then_graph : *else_graph;
    set_outputs(op, runner.call(taken, {operands.begin() + 1, operands.end()}, -1));
  };
}

Lower while_loop(const Declarations& inputs, const Declarations& outputs, const Subprogram& cond_graph,
                 const Subprogram& body_graph) {
  check_lists("inputs", inputs, "outputs", outputs);
  check_lists("inputs", inputs, "inputs of the condition", declarations(*cond_graph, cond_graph->inputs));
  check_lists("inputs", inputs, "inputs of the body", declarations(*body_graph, body_graph->inputs));
  check_lists("inputs", inputs, "outputs of the body", declarations(*body_graph, body_graph->outputs));
  require(cond_graph->outputs.size() == 1, "the condition has {} outputs, expected 1", cond_graph->outputs.size());
  check_condition(cond_graph->tensors[cond_graph->outputs[0]].info);
  return [cond_graph, body_graph](Lowering& op) {
    Runner& runner = op.runner();
    std::vector<Tensor> state = op.tensors(op.inputs());
    for (Dim i = 0; is_true(runner.call(*cond_graph, state, i).at(0)); ++i) {
      state = runner.call(*body_graph, std::move(state), i);
    }
    set_outputs(op, state);
  };
}

namespace {

void check_variable_holds(const Variable& variable, const TensorInfo& tensor) {
  if (agree(variable.declared, tensor)) return;
  unpredictable("variable \"{}\" is {}, but is used as {}", variable.name, describe(variable.declared),
                describe(tensor));
}

}  // namespace

Lower read_variable(Variable variable) {
  return [variable = std::move(variable)](Lowering& op) {
    const Tensor& assigned = op.runner().variable(variable.name);
    const Tensor& value = assigned ? assigned : variable.initial;
    check_variable_holds(variable, op.declared_output(0));
    if (!value) unpredictable("variable \"{}\" has no initial value, and is read before it is written", variable.name);
    op.set_output(0, op.constant(value));
  };
}

Lower write_variable(Variable variable) {
  return [variable = std::move(variable)](Lowering& op) {
    Runner& runner = op.runner();
    const Tensor value = op.tensors(op.inputs()).at(0);
    check_variable_holds(variable, {.type = value.type(), .shape = value.shape()});
    runner.variable(variable.name) = cloned(value);  // The caller's buffer may change before the next run.
  };
}

}  // namespace qref::tosa
