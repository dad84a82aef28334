#include "tensor/shape.h"

#include <algorithm>
#include <numeric>

#include "qref/options.h"
#include "tensor/error.h"

namespace qref {

Dim checked_add(Dim a, Dim b) {
  Dim sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) unsupported("the size {} + {} does not fit 64 bits", a, b);
  return sum;
}

Dim checked_multiply(Dim a, Dim b) {
  Dim product = 0;
  if (__builtin_mul_overflow(a, b, &product)) unsupported("the size {} * {} does not fit 64 bits", a, b);
  return product;
}

Dim element_count(const Shape& shape) { return element_count(shape, 0, std::ssize(shape)); }

Dim element_count(const Shape& shape, Dim first, Dim last) {
  Dim count = 1;
  for (Dim axis = first; axis < last; ++axis) {
    if (shape[axis] < 0) invalid("shape {} has a negative extent", shape);
    if (__builtin_mul_overflow(count, shape[axis], &count)) {
      unsupported("shape {} has more elements than 64 bits can count", shape);
    }
  }
  return count;
}

void check_limits(const Spec& spec, const Limits& limits) {
  if (spec.rank() > limits.rank)
    past_limit(Limit::rank, "a tensor has rank {}, past the limit of {}", spec.rank(), limits.rank);
  // An empty tensor counts as if its zero extents were 1, so that no stride or loop over it is out of bounds either.
  Dim room = limits.memory_bytes / std::max<Dim>(static_cast<Dim>(element_size(spec.type)), 1);
  for (const Dim extent : spec.shape) {
    require(extent >= 0, "shape {} has a negative extent", spec.shape);
    room /= std::max<Dim>(extent, 1);
  }
  if (room < 1)
    past_limit(Limit::memory_bytes, "a tensor {} is past the memory limit of {} bytes", spec, limits.memory_bytes);
}

Dims strides_of(const Shape& shape) {
  Dims strides(shape.size(), 1);
  for (Dim axis = std::ssize(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = checked_multiply(strides[axis], shape[axis]);
  }
  return strides;
}

Dims coordinates(Dim position, const Shape& shape) {
  Dims index(shape.size());
  for (Dim axis = std::ssize(shape) - 1; axis >= 0 && position > 0; --axis) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

bool advance(Dims& index, const Shape& shape) {
  for (Dim axis = std::ssize(index) - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

Dims iota(Dim count, Dim first) {
  Dims numbers(std::max<Dim>(count, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result(std::max(a.size(), b.size()));
  for (std::size_t back = 1; back <= result.size(); ++back) {
    const Dim of_a = back <= a.size() ? a[a.size() - back] : 1;
    const Dim of_b = back <= b.size() ? b[b.size() - back] : 1;
    require(of_a == of_b || of_a == 1 || of_b == 1,
            "shapes {} and {} do not broadcast: extents {} and {} meet, expected equal ones or a 1", a, b, of_a, of_b);
    result[result.size() - back] = of_a == 1 ? of_b : of_a;
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(), [](Dim a, Dim b) { return a == b || a == 1; });
}

Dims broadcast_strides(const Shape& shape, Dim rank) {
  Dims strides = strides_of(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - std::ssize(shape), 0);
  return strides;
}

bool matches(const Shape& shape, const std::optional<Shape>& declared) {
  return !declared || std::ranges::equal(shape, *declared, [](Dim a, Dim b) { return a == b || b == kUnknownExtent; });
}

bool is_fully_known(const std::optional<Shape>& declared) {
  return declared && std::ranges::find(*declared, kUnknownExtent) == declared->end();
}

AxisSplit split_at(const Shape& shape, Dim axis) {
  return {element_count(shape, 0, axis), shape[axis], element_count(shape, axis + 1, std::ssize(shape))};
}

}  // namespace qref
