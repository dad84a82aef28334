// Changes of element type.
#include <limits>

#include "graph/expressions.h"
#include "loaders/onnx/file/tensor_proto.h"
#include "loaders/onnx/operators/operators.h"
#include "ops/cast.h"
#include "ops/movement.h"
#include "tensor/element_type.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::onnx {
namespace {

using enum ElementType;

Value infinities_to_nan(Value x) {
  const Value wide = to_float64(x);
  const Value infinite = compare(ops::Compare::equal, unary(ops::Unary::abs, wide),
                                 scalar_like(wide, std::numeric_limits<double>::infinity()));
  return select(infinite, scalar_like(wide, std::numeric_limits<double>::quiet_NaN()), wide);
}

Value to_float8(Value x, ElementType type, const OnnxNode& node) {
  ops::Cast conversion{.type = type, .saturate_float = node.flag("saturate", true)};
  if (type == float8e8m0) {
    const std::string mode = node.string("round_mode", "up");
    conversion.rounding = mode == "up" ? Rounding::up : mode == "down" ? Rounding::down : Rounding::half_up;
  }
  // Before opset 24, an infinity becomes NaN in these two types, even with saturate.
  const bool spares_infinity = node.opset < 24 && is_one_of(type, {float8e4m3fnuz, float8e5m2fnuz});
  return emit(conversion, {spares_infinity && is_float(x.type()) ? infinities_to_nan(x) : x});
}

Value converted(Value x, ElementType type, const OnnxNode& node) {
  if (is_float(type) && bit_width(type) == 8) return to_float8(x, type, node);
  if (!is_float(x.type()) || !is_integer(type)) return cast(x, type, Overflow::wrap);
  if (bit_width(type) < 8) return emit(ops::Cast{type, Overflow::wrap, Rounding::half_even}, {x});
  return cast(x, type, Overflow::unpredictable);
}

// Before opset 6 the type is given by its name in TensorProto.DataType.
ElementType target_type(const OnnxNode& node) {
  if (node.opset >= 6) return element_type_numbered(node.integer("to"));
  const std::string name = lower_case(node.string("to"));
  return name == "float" ? float32 : name == "double" ? float64 : element_type_named(name);
}

void lower_cast(Lowering& op, const OnnxNode& node) {
  const ElementType type = target_type(node);
  node.check_output_type(0, type);
  op.set_output(0, converted(op.input(0), type, node));
}

void cast_like(Lowering& op, const OnnxNode& node) {
  op.set_output(0, converted(op.input(0), op.input(1).type(), node));
}

// Here a bool is a byte that holds 0 or 1.
void bit_cast(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const ElementType type = target_type(node);
  const Value y = emit(ops::Bitcast{type == boolean ? uint8 : type}, {x.type() == boolean ? cast(x, uint8) : x});
  if (type == boolean) check_range(y, "the byte of a bool", 0, 1);
  op.set_output(0, cast(y, type));
}

constexpr OperatorRow kRows[] = {
    {"Cast", "input:any|float6@28 -> output:any|float6@28",
     "to@1-5:BOOL|INT8|INT16|INT32|INT64|UINT8|UINT16|UINT32|UINT64|FLOAT16|FLOAT|DOUBLE! to@6:int! saturate@19:int "
     "round_mode@24:up|down|nearest",
     "", lower_cast},
    {"CastLike@15", "input:any target_type:T -> output:T", "saturate@19:int round_mode@24:up|down|nearest", "T=any",
     cast_like},
    {"BitCast@26", "input:any -> output:any", "to:int!", "", bit_cast},
};

}  // namespace

OperatorRows cast_operators() { return kRows; }

}  // namespace qref::onnx
