// Shapes, indices and broadcasting.
#pragma once

#include <cstdint>
#include <vector>

#include "qref/tensor.h"

namespace qref {

/// Extents, axes and indices are all signed and 64 bits wide.
using Dim = std::int64_t;
using Dims = std::vector<Dim>;

/// The type and shape of a tensor. An absent operand has the undefined type.
struct Spec {
  ElementType type = ElementType::undefined;
  Shape shape;

  explicit operator bool() const { return type != ElementType::undefined; }
  Dim rank() const { return static_cast<Dim>(shape.size()); }
  Dim dim(Dim axis) const { return shape[axis]; }
  bool operator==(const Spec&) const = default;
};

inline Spec spec_of(const Tensor& tensor) { return {tensor.type(), tensor.shape()}; }

/// Size arithmetic. A result outside 64 bits is unsupported.
Dim checked_add(Dim a, Dim b);
Dim checked_multiply(Dim a, Dim b);

/// The product of all extents, or of those of axes [first, last). A negative extent is invalid.
Dim element_count(const Shape& shape);
Dim element_count(const Shape& shape, Dim first, Dim last);

/// Refuses a tensor that is past the limits on rank or memory.
struct Limits;
void check_limits(const Spec& spec, const Limits& limits);

/// How many elements lie between neighbours along each axis, in row-major order.
Dims strides_of(const Shape& shape);

/// The coordinates of the element at a row-major position.
Dims coordinates(Dim position, const Shape& shape);

/// Steps `index` to the next element in row-major order. After the last it returns false, with `index` all zero.
bool advance(Dims& index, const Shape& shape);

/// 0, 1, ..., count - 1, each plus `first`.
Dims iota(Dim count, Dim first = 0);

/// NumPy's rule: shapes align at their last axes, and an extent of 1 stretches. Others are invalid.
Shape broadcast_shapes(const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

/// The strides of `shape` as the last axes of `rank`, with 0 for each axis that stretches.
Dims broadcast_strides(const Shape& shape, Dim rank);

/// Whether `shape` agrees with a declared one wherever that is known.
bool matches(const Shape& shape, const std::optional<Shape>& declared);
bool is_fully_known(const std::optional<Shape>& declared);

/// A shape seen from one axis: element (o, i, n) lies at (o * extent + i) * inner + n.
struct AxisSplit {
  Dim outer;
  Dim extent;
  Dim inner;

  Dim at(Dim o, Dim i, Dim n) const { return (o * extent + i) * inner + n; }
};
AxisSplit split_at(const Shape& shape, Dim axis);

}  // namespace qref
