#include "graph/expressions.h"

#include <algorithm>
#include <cmath>

#include "ops/cast.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

using ops::Binary;

Value single(Value x) {
  require(x.size() == 1, "a parameter has shape {}, expected a single value", x.shape());
  return x;
}

}  // namespace

Dims known_integers(Value x) { return widen<std::int64_t>(x.builder().known(x)); }
Dim known_integer(Value x) { return known_integers(single(x))[0]; }
std::vector<double> known_floats(Value x) { return widen<double>(x.builder().known(x)); }
double known_float(Value x) { return known_floats(single(x))[0]; }

Value constant(Value beside, Tensor tensor) { return beside.builder().constant(std::move(tensor)); }
Value scalar(Value beside, ElementType type, double value) {
  return constant(beside, tensor_of_floats(type, {}, {value}));
}
Value scalar_like(Value x, double value) { return scalar(x, x.type(), value); }

Value cast(Value x, ElementType type, Overflow overflow) {
  return x.type() == type ? x : emit(ops::Cast{.type = type, .overflow = overflow}, {x});
}

Value to_float64(Value x) { return x ? cast(x, ElementType::float64) : x; }

Dim resolve_axis(Dim axis, Dim rank) {
  require(-rank <= axis && axis < rank, "axis is {}, expected {} to {} for rank {}", axis, -rank, rank - 1, rank);
  return axis < 0 ? axis + rank : axis;
}

Value reshape(Value x, Shape shape) { return x.shape() == shape ? x : emit(ops::Reshape{std::move(shape)}, {x}); }

Value transpose(Value x, Dims permutation) {
  return permutation == iota(x.rank()) ? x : emit(ops::Transpose{std::move(permutation)}, {x});
}

Value move_axis(Value x, Dim from, Dim to) {
  ops::check_axis(from, x.rank());
  ops::check_axis(to, x.rank());
  Dims permutation = iota(x.rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(x, permutation);
}

Value broadcast(Value x, Shape shape) { return x.shape() == shape ? x : emit(ops::Broadcast{std::move(shape)}, {x}); }

Value insert_axis(Value x, Dim axis) {
  ops::check_axis(axis, x.rank() + 1);
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Value remove_axes(Value x, const Dims& axes) {
  for (const Dim axis : axes) {
    ops::check_axis(axis, x.rank());
    require(x.dim(axis) == 1, "axis {} of {} cannot be removed, expected an extent of 1", axis, x.shape());
  }
  Shape shape;
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) shape.push_back(x.dim(axis));
  }
  return reshape(x, shape);
}

Value slice(Value x, Dim axis, Dim start, Dim count, Dim step) {
  ops::check_axis(axis, x.rank());
  if (start == 0 && step == 1 && count == x.dim(axis)) return x;
  ops::Slice part{Dims(x.rank(), 0), Dims(x.rank(), 1), x.shape()};
  part.start[axis] = start;
  part.step[axis] = step;
  part.shape[axis] = count;
  return emit(std::move(part), {x});
}

Value reverse(Value x, const Dims& axes) {
  ops::Slice whole{Dims(x.rank(), 0), Dims(x.rank(), 1), x.shape()};
  for (const Dim axis : axes) {
    ops::check_axis(axis, x.rank());
    whole.start[axis] = x.dim(axis) - 1;
    whole.step[axis] = -1;
  }
  return axes.empty() ? x : emit(std::move(whole), {x});
}

Value concat(const Values& parts, Dim axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  ops::check_axis(axis, parts[0].rank());
  return parts.size() == 1 ? parts[0] : emit(ops::Concat{axis}, parts);
}

Value take(Value x, Dim axis, const Dims& indices) {
  return emit(ops::Gather{.axis = axis},
              {x, constant(x, tensor_of_integers(ElementType::int64, {std::ssize(indices)}, indices))});
}

Value along_axis(Value vector, Dim axis, Dim rank) {
  if (!vector) return vector;
  ops::check_axis(axis, rank);
  Shape shape(rank, 1);
  shape[axis] = vector.size();
  return reshape(vector, shape);
}

Value unary(ops::Unary::Function function, Value x, Overflow overflow) {
  return emit(ops::Unary{function, overflow}, {x});
}
Value binary(Binary::Function function, Value a, Value b, Overflow overflow) {
  return emit(Binary{function, overflow}, {a, b});
}
Value compare(ops::Compare::Relation relation, Value a, Value b) { return emit(ops::Compare{relation}, {a, b}); }
Value select(Value condition, Value a, Value b) { return emit(ops::Select{}, {condition, a, b}); }

Value clamp(Value x, double low, double high) {
  const ElementType type = x.type();
  const double least = is_float(type) ? -HUGE_VAL : static_cast<double>(lowest(type));
  const double most = is_float(type)                ? HUGE_VAL
                      : type == ElementType::uint64 ? 0x1p64
                                                    : static_cast<double>(highest(type));
  const Value above = low > least ? scalar_like(x, std::min(low, most)) : Value();
  const Value below = high < most ? scalar_like(x, std::max(high, least)) : Value();
  return above || below ? emit(ops::Clamp{}, {x, above, below}) : x;
}

void check_range(Value x, std::string what, double low, double high, Verdict verdict) {
  emit_all(ops::CheckRange{std::move(what), low, high, verdict}, {x});
}

Value reduce(Binary::Function function, Value x, Dims axes, Overflow overflow) {
  return axes.empty() ? x : emit(ops::Reduce{function, std::move(axes), x.type(), overflow}, {x});
}

Value operator-(Value x) { return unary(ops::Unary::negate, x); }
Value operator+(Value a, Value b) { return binary(Binary::add, a, b); }
Value operator-(Value a, Value b) { return binary(Binary::subtract, a, b); }
Value operator*(Value a, Value b) { return binary(Binary::multiply, a, b); }
Value operator/(Value a, Value b) { return binary(Binary::divide, a, b); }
Value operator+(Value a, double b) { return a + scalar_like(a, b); }
Value operator-(Value a, double b) { return a - scalar_like(a, b); }
Value operator*(Value a, double b) { return a * scalar_like(a, b); }
Value operator/(Value a, double b) { return a / scalar_like(a, b); }
Value operator+(double a, Value b) { return scalar_like(b, a) + b; }
Value operator-(double a, Value b) { return scalar_like(b, a) - b; }
Value operator*(double a, Value b) { return scalar_like(b, a) * b; }
Value operator/(double a, Value b) { return scalar_like(b, a) / b; }

}  // namespace qref
