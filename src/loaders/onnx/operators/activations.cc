// Activation functions. Each computes in binary64 and rounds once.
#include "recipes/activations.h"

#include "graph/expressions.h"
#include "loaders/onnx/operators/parameters.h"
#include "ops/gelu.h"
#include "ops/reduce.h"
#include "recipes/rearrange.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

using ops::Compare;
using ops::Unary;

Value below(Value x, double limit) { return compare(Compare::less, x, scalar_like(x, limit)); }
Value above(Value x, double limit) { return compare(Compare::greater, x, scalar_like(x, limit)); }

// A function that needs no attribute, and one that is written for a float64 x.
template <Value (*function)(Value)>
void direct(Lowering& op, const OnnxNode& /*node*/) {
  op.set_output(0, function(op.input(0)));
}

template <Value (*formula)(Value, const OnnxNode&)>
void widened(Lowering& op, const OnnxNode& node) {
  op.set_output(0, cast(formula(to_float64(op.input(0)), node), op.input(0).type()));
}

Value leaky_relu_of(Value x, const OnnxNode& node) { return leaky_relu(x, node.real("alpha", 0.01F)); }

Value elu_of(Value x, const OnnxNode& node) { return elu(x, node.real("alpha", 1)); }

Value hard_sigmoid_of(Value x, const OnnxNode& node) {
  return hard_sigmoid(x, node.real("alpha", 0.2F), node.real("beta", 0.5F));
}

Value selu(Value x, const OnnxNode& node) {
  const bool short_defaults = node.opset < 6;
  return node.real("gamma", short_defaults ? 1.0507F : 1.05070102F) *
         elu(x, node.real("alpha", short_defaults ? 1.6732F : 1.67326319F));
}

Value celu(Value x, const OnnxNode& node) {
  const double alpha = node.real("alpha", 1);
  return select(below(x, 0), alpha * unary(Unary::expm1, x / alpha), x);
}

Value thresholded_relu(Value x, const OnnxNode& node) {
  return select(above(x, node.real("alpha", 1)), x, scalar_like(x, 0));
}

Value shrink(Value x, const OnnxNode& node) {
  const double limit = node.real("lambd", 0.5F);
  const double bias = node.real("bias", 0);
  return select(below(x, -limit), x + bias, select(above(x, limit), x - bias, scalar_like(x, 0)));
}

Value mish(Value x, const OnnxNode& /*node*/) { return x * unary(Unary::tanh, unary(Unary::softplus, x)); }

Value swish(Value x, const OnnxNode& node) { return x * unary(Unary::sigmoid, node.real("alpha", 1) * x); }

Value gelu(Value x, const OnnxNode& node) {
  return emit(ops::Gelu{.tanh_form = node.string("approximate") == "tanh"}, {x});
}

void lower_gelu(Lowering& op, const OnnxNode& node) { op.set_output(0, gelu(op.input(0), node)); }

// A gated linear unit: Y = gate(A) * B.
template <Value (*gate)(Value, const OnnxNode&)>
void gated(Lowering& op, const OnnxNode& node) {
  const Value a = op.input(0);
  const Value b = op.input(1);
  require(b.shape() == a.shape(), "B has shape {}, expected {} like A", b.shape(), a.shape());
  op.set_output(0, cast(gate(to_float64(a), node) * to_float64(b), a.type()));
}

void lower_prelu(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  Value slope = op.input(1);
  // Before opset 7 a vector has one slope for each channel.
  if (node.opset < 7 && x.rank() >= 2 && slope.shape() == Shape{x.dim(1)}) slope = along_axis(slope, 1, x.rank());
  require(broadcasts_to(slope.shape(), x.shape()), "slope has shape {}, which does not broadcast to {}", slope.shape(),
          x.shape());
  op.set_output(0, prelu(x, slope));
}

enum class Normalizer { softmax, log_softmax, hardmax };

// 1 at the first largest element along `axis`, and 0 elsewhere.
Value hardmax(const Lowering& op, Value x, Dim axis) {
  if (x.size() == 0) return x;
  const Value winner = emit(ops::ArgReduce{.axis = axis, .type = ElementType::int64}, {x});
  return cast(compare(Compare::equal, along_axis(counting(op.builder(), x.dim(axis)), axis, x.rank()), winner),
              x.type());
}

// From opset 13 these work along one axis, and before that on all axes from `axis` on, taken as one.
template <Normalizer which>
void along_rows(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const bool one_axis = node.opset >= 13;
  const Dim axis = resolve_axis(node.integer("axis", one_axis ? -1 : 1), x.rank());
  Shape merged(x.shape().begin(), x.shape().begin() + axis);
  merged.push_back(element_count(x.shape(), axis, x.rank()));
  const Value rows = one_axis ? x : reshape(x, merged);
  const Value y = which == Normalizer::softmax       ? softmax(rows, axis)
                  : which == Normalizer::log_softmax ? log_softmax(rows, axis)
                                                     : hardmax(op, rows, axis);
  op.set_output(0, reshape(y, x.shape()));
}

constexpr std::string_view kOne = "X:T -> Y:T";
constexpr std::string_view kFloats13 = "T=floats|bfloat16@13";
constexpr std::string_view kFloats22 = "T=floats|bfloat16@22";

constexpr OperatorRow kRows[] = {
    {"Relu", kOne, kConsumedInputs, "T=floats|bfloat16@13|signed@14", direct<relu>},
    {"LeakyRelu", kOne, "alpha:float consumed_inputs@1-5:ints", "T=floats|bfloat16@16", widened<leaky_relu_of>},
    {"PRelu", "X:T slope:T -> Y:T", kConsumedInputs, "T=floats|wide@9|bfloat16@16", lower_prelu},
    {"ThresholdedRelu@10", kOne, "alpha:float", kFloats22, widened<thresholded_relu>},
    {"Elu", kOne, "alpha:float consumed_inputs@1-5:ints", kFloats22, widened<elu_of>},
    {"Selu", kOne, "alpha:float gamma:float consumed_inputs@1-5:ints", kFloats22, widened<selu>},
    {"Celu@12", kOne, "alpha:float", "T=float32|floats@28|bfloat16@28", widened<celu>},
    {"Gelu@20", kOne, "approximate:none|tanh", "T=floats|bfloat16", lower_gelu},
    {"GeGLU@29", "A:T B:T -> Y:T", "approximate:none|tanh", "T=floats|bfloat16", gated<gelu>},
    {"HardSigmoid", kOne, "alpha:float beta:float consumed_inputs@1-5:ints", kFloats22, widened<hard_sigmoid_of>},
    {"HardSwish@14", kOne, "", kFloats22, direct<hard_swish>},
    {"Swish@24", kOne, "alpha:float", "T=floats|bfloat16", widened<swish>},
    {"SwiGLU@28", "A:T B:T -> Y:T", "alpha:float", "T=floats|bfloat16", gated<swish>},
    {"Mish@18", kOne, "", kFloats22, widened<mish>},
    {"Softsign", kOne, "", kFloats22, direct<softsign>},
    {"Shrink@9", kOne, "bias:float lambd:float", "T=numbers", widened<shrink>},
    {"Softmax", kOne, "axis:int", kFloats13, along_rows<Normalizer::softmax>},
    {"LogSoftmax", kOne, "axis:int", kFloats13, along_rows<Normalizer::log_softmax>},
    {"Hardmax", kOne, "axis:int", kFloats13, along_rows<Normalizer::hardmax>},
};

}  // namespace

OperatorRows activation_operators() { return kRows; }

}  // namespace qref::onnx
