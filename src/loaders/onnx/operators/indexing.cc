// Operators that pick or place elements by index or by condition.
#include "ops/indexing.h"

#include "graph/expressions.h"
#include "loaders/onnx/operators/parameters.h"
#include "recipes/rearrange.h"
#include "tensor/element_type.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

using ops::Binary;
using ops::Compare;

// A negative index counts from the end, and one out of range is an error.
constexpr ops::IndexRule kIndexRule{.from_end = true};

Dim data_axis(const Lowering& op, const OnnxNode& node) {
  return resolve_axis(node.integer("axis", 0), op.input(0).rank());
}

void gather(Lowering& op, const OnnxNode& node) {
  op.set_output(0, emit(ops::Gather{data_axis(op, node), kIndexRule}, op.inputs()));
}

void gather_elements(Lowering& op, const OnnxNode& node) {
  op.set_output(0, emit(ops::GatherElements{data_axis(op, node), kIndexRule}, op.inputs()));
}

void gather_nd(Lowering& op, const OnnxNode& node) {
  op.set_output(0, emit(ops::GatherNd{node.integer("batch_dims", 0), kIndexRule}, op.inputs()));
}

// Without a reduction, ONNX leaves the result open if two updates name one element.
ops::Update update_of(const OnnxNode& node) {
  const std::string reduction = node.string("reduction", "none");
  if (reduction == "add" || reduction == "mean") return ops::Update::add;
  if (reduction == "mul") return ops::Update::multiply;
  if (reduction == "max") return ops::Update::maximum;
  if (reduction == "min") return ops::Update::minimum;
  if (reduction == "none") return ops::Update::replace_once;
  internal_error("the reduction {} has no lowering", reduction);
}

// y = (x + the sum of its n updates) / (n + 1), which for integers is rounded down. `adder` is a scatter that adds.
template <class Scatter>
Value scattered_mean(const Scatter& adder, Value x, Value indices, Value updates) {
  using enum ElementType;
  const ElementType type = x.type();
  require(type != boolean, "reduction is \"mean\", which bool does not have");
  const ElementType wide = is_float(type) ? float64 : type == uint64 ? uint64 : int64;
  const auto sum_of = [&](const auto& term) {
    return emit(adder, {term(cast(x, wide)), indices, term(cast(updates, wide))});
  };
  const Value count = sum_of([](Value v) { return broadcast(scalar_like(v, 1), v.shape()); });
  if (is_float(type)) return cast(sum_of([](Value v) { return v; }) / count, type);

  // A sum of 64-bit integers may not fit, so it is kept as high * 2^32 + low, and divided as in long division.
  const Value base = scalar_like(count, 0x1p32);
  const Value high = sum_of([&](Value v) { return binary(Binary::floor_divide, v, base); });
  const Value low = sum_of([&](Value v) { return binary(Binary::modulo, v, base); });
  const Value rest = binary(Binary::modulo, high, count) * base + low;
  return cast(binary(Binary::floor_divide, high, count) * base + rest / count, type);
}

template <class Scatter>
void scatter(Lowering& op, const OnnxNode& node, const Scatter& attributes) {
  const bool is_mean = node.string("reduction") == "mean";
  op.set_output(
      0, is_mean ? scattered_mean(attributes, op.input(0), op.input(1), op.input(2)) : emit(attributes, op.inputs()));
}

void scatter_elements(Lowering& op, const OnnxNode& node) {
  scatter(op, node, ops::ScatterElements{data_axis(op, node), kIndexRule, update_of(node)});
}

void scatter_nd(Lowering& op, const OnnxNode& node) { scatter(op, node, ops::ScatterNd{kIndexRule, update_of(node)}); }

void non_zero(Lowering& op, const OnnxNode& /*node*/) {
  op.set_output(0, op.evaluate(ops::NonZero{}, op.inputs()).at(0));
}

void compress(Lowering& op, const OnnxNode& node) {
  const Value x = node.has("axis") ? op.input(0) : reshape(op.input(0), {op.input(0).size()});
  const Dim axis = resolve_axis(node.integer("axis", 0), x.rank());
  require_rank("condition", op.input(1), 1);
  const Value chosen = remove_axes(op.evaluate(ops::NonZero{}, {op.input(1)}).at(0), {0});
  op.set_output(0, emit(ops::Gather{axis, kIndexRule}, {x, chosen}));
}

// y[..., class, ...] = values[indices[...] == class]. From opset 11 a negative index counts from the end.
void one_hot(Lowering& op, const OnnxNode& node) {
  const Value values = op.input(2);
  require(values.shape() == Shape{2}, "values has shape {}, expected [2]", values.shape());
  const Dim depth = known_integer(cast(as_scalar("depth", op.input(1)), ElementType::int64));
  require(depth >= 1, "depth is {}, expected 1 or more", depth);
  const Dim rank = op.input(0).rank() + 1;
  const Dim axis = resolve_axis(node.integer("axis", -1), rank);
  const Value indices = insert_axis(cast(op.input(0), ElementType::int64, Overflow::saturate), axis);
  const Value classes = along_axis(counting(op.builder(), depth), axis, rank);
  Value hot = compare(Compare::equal, indices, classes);
  if (node.opset >= 11) {
    hot = binary(Binary::bitwise_or, hot, compare(Compare::equal, indices, classes - int64_scalar(op, depth)));
  }
  op.set_output(0, select(hot, slice(values, 0, 1, 1), slice(values, 0, 0, 1)));
}

// y[t] = x[length - 1 - t] for t below the row's length, and x[t] from there on.
void reverse_sequence(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  require_rank_from("the input", x, 2);
  const Dim time_axis = node.integer("time_axis", 0);
  const Dim batch_axis = node.integer("batch_axis", 1);
  require((time_axis == 0 && batch_axis == 1) || (time_axis == 1 && batch_axis == 0),
          "time_axis is {} and batch_axis is {}, expected 0 and 1 in either order", time_axis, batch_axis);
  require(op.input(1).shape() == Shape{x.dim(batch_axis)}, "sequence_lens has shape {}, expected [{}]",
          op.input(1).shape(), x.dim(batch_axis));
  check_range(op.input(1), "a sequence length", 0, static_cast<double>(x.dim(time_axis)), Verdict::invalid);
  const Value length = along_axis(op.input(1), batch_axis, x.rank());
  const Value t = along_axis(counting(op.builder(), x.dim(time_axis)), time_axis, x.rank());
  const Value source = select(compare(Compare::less, t, length), length - 1 - t, t);
  op.set_output(0, emit(ops::GatherElements{time_axis, kIndexRule}, {x, broadcast(source, x.shape())}));
}

constexpr std::string_view kGather = "data:T indices:index -> output:T";
constexpr std::string_view kScatter = "data:T indices:index updates:T -> output:T";

constexpr OperatorRow kRows[] = {
    {"Gather", kGather, "axis:int", "T=common", gather},
    {"GatherElements@11", kGather, "axis:int", "T=common", gather_elements},
    {"GatherND@11", "data:T indices:int64|int32@29 -> output:T", "batch_dims@12:int", "T=common", gather_nd},
    {"Scatter@9-10", kScatter, "axis:int", "T=basic", scatter_elements},
    {"ScatterElements@11", kScatter, "axis:int reduction@16:none|add|mul|max@18|min@18|mean@29", "T=common",
     scatter_elements},
    {"ScatterND@11", "data:T indices:int64|int32@29 updates:T -> output:T",
     "reduction@16:none|add|mul|max@18|min@18|mean@29", "T=common", scatter_nd},
    {"NonZero@9", "X:common -> Y:int64", "", "", non_zero},
    {"Compress@9", "input:T condition:bool -> output:T", "axis:int", "T=basic|bfloat16@28", compress},
    {"OneHot@9", "indices:numbers depth:numbers values:T -> output:T", "axis:int", "T=basic|bfloat16@28", one_hot},
    {"ReverseSequence@10", "input:T sequence_lens:int64 -> Y:T", "batch_axis:int time_axis:int", "T=basic|bfloat16@28",
     reverse_sequence},
};

}  // namespace

OperatorRows indexing_operators() { return kRows; }

}  // namespace qref::onnx
