// Shorthand that lets a lowering read as its formula. Each call adds the node that it names, or none if that would
// change nothing. An arithmetic step rounds to its operands' type: on float32 values `a * b + c` is two float32
// operations, and on to_float64() values it is two binary64 ones. Integer overflow is unpredictable unless said.
#pragma once

#include <vector>

#include "graph/builder.h"
#include "ops/elementwise.h"

namespace qref {

// Reading parameters (see Builder::known). The singular forms are invalid unless there is exactly one element.
Dims known_integers(Value x);
Dim known_integer(Value x);
std::vector<double> known_floats(Value x);
double known_float(Value x);

// Constants, in the graph that `beside` is in.
Value constant(Value beside, Tensor tensor);
Value scalar(Value beside, ElementType type, double value);
Value scalar_like(Value x, double value);

// Types.
Value cast(Value x, ElementType type, Overflow overflow = Overflow::unpredictable);
Value to_float64(Value x);  ///< An absent value stays absent.

// Shapes. Axes here are never negative: resolve_axis() makes one so, and is invalid outside [-rank, rank).
Dim resolve_axis(Dim axis, Dim rank);
Value reshape(Value x, Shape shape);
Value transpose(Value x, Dims permutation);
Value move_axis(Value x, Dim from, Dim to);
Value broadcast(Value x, Shape shape);
Value insert_axis(Value x, Dim axis);
Value remove_axes(Value x, const Dims& axes);  ///< Each must have extent 1.
Value slice(Value x, Dim axis, Dim start, Dim count, Dim step = 1);
Value reverse(Value x, const Dims& axes);
Value concat(const Values& parts, Dim axis);
Value take(Value x, Dim axis, const Dims& indices);

/// A vector, shaped to broadcast along `axis` of a tensor of this rank. An absent value stays absent.
Value along_axis(Value vector, Dim axis, Dim rank);

// Elements.
Value unary(ops::Unary::Function function, Value x, Overflow overflow = Overflow::unpredictable);
Value binary(ops::Binary::Function function, Value a, Value b, Overflow overflow = Overflow::unpredictable);
Value compare(ops::Compare::Relation relation, Value a, Value b);
Value select(Value condition, Value a, Value b);
Value clamp(Value x, double low, double high);  ///< An infinite bound, or one that an integer type lacks, is none.
void check_range(Value x, std::string what, double low, double high, Verdict verdict = Verdict::unpredictable);

/// The axes stay, with extent 1. The result has x's type.
Value reduce(ops::Binary::Function function, Value x, Dims axes, Overflow overflow = Overflow::unpredictable);

Value operator-(Value x);
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);

// A number takes the other operand's type.
Value operator+(Value a, double b);
Value operator-(Value a, double b);
Value operator*(Value a, double b);
Value operator/(Value a, double b);
Value operator+(double a, Value b);
Value operator-(double a, Value b);
Value operator*(double a, Value b);
Value operator/(double a, Value b);

}  // namespace qref
