// IF and WHILE.
#include <algorithm>

#include "loaders/nnapi/codes.h"
#include "loaders/nnapi/op.h"
#include "loaders/nnapi/operands.h"

namespace qref::nnapi {
namespace {

// The positions of the first operand that the subgraphs receive.
constexpr Dim kFirstIfArgument = 3;
constexpr Dim kFirstLoopValue = 2;

std::string in_words(const Operand& operand) {
  const std::optional<Shape> shape = declared_shape(operand);
  return text("{} {} with scale {} and zero point {}", name_of(operand.type),
              shape ? printable(*shape) : "of any shape", operand.scale, operand.zero_point);
}

// Whether some tensor would satisfy both declarations.
bool compatible(const Operand& a, const Operand& b) {
  const auto agree = [](std::uint32_t m, std::uint32_t n) { return m == n || m == 0 || n == 0; };
  return a.type == b.type && a.scale == b.scale && a.zero_point == b.zero_point &&
         (a.dimensions.empty() || b.dimensions.empty() || std::ranges::equal(a.dimensions, b.dimensions, agree)) &&
         (facts(a.type).kind != TypeFacts::per_channel ||
          (a.channel_dim == b.channel_dim && a.channel_scales == b.channel_scales));
}

const Operand& input_of(const Subgraph& subgraph, Dim i) { return subgraph.operands[subgraph.input_indexes[i]]; }
const Operand& output_of(const Subgraph& subgraph, Dim i) { return subgraph.operands[subgraph.output_indexes[i]]; }

// The subgraph takes the operation's inputs from `first` on, and has from `least` to `most` outputs.
const Subgraph& check_call(const Declaration& op, Key callee, Dim first, Dim least, Dim most) {
  const Subgraph& subgraph = *op.callee(callee).subgraph;
  const Dim inputs = std::ssize(subgraph.input_indexes);
  const Dim outputs = std::ssize(subgraph.output_indexes);
  if (inputs != op.input_count() - first)
    invalid("{} takes {} inputs, but is given {}", op.describe(callee), inputs, op.input_count() - first);
  if (outputs < least || outputs > most) {
    invalid("{} has {} outputs, expected {}", op.describe(callee), outputs,
            least == most ? text("{}", least) : text("from {} to {}", least, most));
  }
  for (Dim i = 0; i < inputs; ++i) {
    if (compatible(op.operand(first + i), input_of(subgraph, i))) continue;
    invalid("{} is {}, but input {} of {} is {}", op.describe(first + i), in_words(op.operand(first + i)), i,
            op.describe(callee), in_words(input_of(subgraph, i)));
  }
  return subgraph;
}

// The operation's outputs are the subgraph's leading ones.
void check_results(const Declaration& op, Key callee) {
  const Subgraph& subgraph = *op.callee(callee).subgraph;
  for (Dim i = 0; i < op.output_count(); ++i) {
    const Key result = Key::output(i);
    if (compatible(op.operand(result), output_of(subgraph, i))) continue;
    invalid("{} is {}, but output {} of {} is {}", op.describe(result), in_words(op.operand(result)), i,
            op.describe(callee), in_words(output_of(subgraph, i)));
  }
}

void check_condition(const Operand& condition, const std::string& role) {
  require(condition.type == OperandType::TENSOR_BOOL8 && declared_shape(condition) == Shape{1},
          "{} is {}, expected TENSOR_BOOL8 [1]", role, in_words(condition));
}

void check_if(const Declaration& op) {
  check_condition(op.operand("condition"), op.describe("condition"));
  for (const Key branch : {"then", "else"}) {
    check_call(op, branch, kFirstIfArgument, op.output_count(), op.output_count());
    check_results(op, branch);
  }
}

void check_while(const Declaration& op) {
  const Subgraph& condition = check_call(op, "condition", kFirstLoopValue, 1, 1);
  check_condition(output_of(condition, 0), "the output of " + op.describe("condition"));
  const Subgraph& body = check_call(op, "body", kFirstLoopValue, op.output_count(), op.input_count() - kFirstLoopValue);
  check_results(op, "body");
  for (Dim i = 0; i < std::ssize(body.output_indexes); ++i) {
    if (compatible(output_of(body, i), input_of(body, i))) continue;
    invalid("output {} of {} is {}, but feeds an input that is {}", i, op.describe("body"),
            in_words(output_of(body, i)), in_words(input_of(body, i)));
  }
}

std::vector<Tensor> inputs_from(const Op& op, Dim first) {
  const Values& inputs = op.lowering().inputs();
  return op.lowering().tensors({inputs.begin() + first, inputs.end()});
}

void set_outputs(const Op& op, const std::vector<Tensor>& results) {
  for (Dim i = 0; i < op.output_count(); ++i) {
    if (!results[i]) invalid("{} would be an omitted value", op.describe(Key::output(i)));
    op.set_output(Key::output(i), op.lowering().constant(results[i]));
  }
}

void lower_if(Op& op) {
  Runner& runner = op.lowering().runner();
  const Program& branch = *op.callee(op.flag("condition") ? "then" : "else").program;
  set_outputs(op, runner.call(branch, inputs_from(op, kFirstIfArgument), -1));
}

// Each iteration's outputs replace the first of the loop's values. The runner enforces the limit on iterations.
void lower_while(Op& op) {
  Runner& runner = op.lowering().runner();
  const Program& condition = *op.callee("condition").program;
  const Program& body = *op.callee("body").program;
  std::vector<Tensor> values = inputs_from(op, kFirstLoopValue);
  for (Dim iteration = 0; *runner.call(condition, values, iteration)[0].data<std::uint8_t>() != 0; ++iteration) {
    std::ranges::move(runner.call(body, values, iteration), values.begin());
  }
  set_outputs(op, values);
}

}  // namespace

Rows control_flow_rows() {
  return {
      {OperationType::IF,
       {},
       "condition:TENSOR_BOOL8 then:SUBGRAPH else:SUBGRAPH argument?*:ANY -> result:ANY result*:ANY",
       lower_if,
       0,
       check_if},
      {OperationType::WHILE,
       {},
       "condition:SUBGRAPH body:SUBGRAPH value?:ANY value?*:ANY -> result:ANY result*:ANY",
       lower_while,
       0,
       check_while},
  };
}

}  // namespace qref::nnapi
