#include "ops/movement.h"

#include <algorithm>
#include <cstring>

#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

// In place of an index into x: the element is the fill value.
constexpr Dim kFill = -1;

void check_one_per_axis(std::string_view role, const Dims& list, const Spec& x) {
  require(std::ssize(list) == x.rank(), "{} is {}, expected one entry for each axis of {}", role, list, x.shape);
}

void copy_all(const Tensor& from, const Tensor& to) {
  std::copy_n(from.data<std::byte>(), from.byte_size(), writable(to));
}

// y[index] = x[source(0, index[0]), source(1, index[1]), ...], or the one element of `fill` if any source is kFill.
template <class Source>
void copy_by_axis(const Tensor& x, const Tensor& fill, const Tensor& y, Source source) {
  const std::size_t size = element_size(x.type());
  Dims index(x.rank());
  for (Dim to = 0; to < y.size(); ++to, advance(index, y.shape())) {
    Dim from = 0;
    for (Dim axis = 0; axis < x.rank() && from != kFill; ++axis) {
      const Dim i = source(axis, index[axis]);
      from = i == kFill ? kFill : from * x.dim(axis) + i;
    }
    std::memcpy(writable(y) + to * size, from == kFill ? fill.data() : x.data<std::byte>() + from * size, size);
  }
}

Dim modulo(Dim a, Dim b) { return (a % b + b) % b; }

// The index in 0..extent-1 that index i reads from, or kFill. i is outside that range in the padding.
Dim padded_index(Pad::Mode mode, Dim i, Dim extent) {
  if (0 <= i && i < extent) return i;
  switch (mode) {
    case Pad::constant: return kFill;
    case Pad::edge: return i < 0 ? 0 : extent - 1;
    case Pad::wrap: return modulo(i, extent);
    case Pad::reflect: {
      const Dim period = std::max<Dim>(2 * extent - 2, 1);
      return std::min(modulo(i, period), period - modulo(i, period));
    }
    case Pad::symmetric: return std::min(modulo(i, 2 * extent), 2 * extent - 1 - modulo(i, 2 * extent));
  }
  internal_error("Pad has no mode {}", static_cast<int>(mode));
}

}  // namespace

Specs Reshape::infer(InputSpecs in) const {
  require(element_count(shape) == element_count(in[0].shape), "the new shape {} has {} elements, expected the {} of {}",
          shape, element_count(shape), element_count(in[0].shape), in[0].shape);
  return {{in[0].type, shape}};
}

void Reshape::run(Inputs in, Outputs out) const { copy_all(in[0], out[0]); }

Specs Bitcast::infer(InputSpecs in) const {
  require(bit_width(type) == bit_width(in[0].type), "{} has {} bits, expected the {} of {}", type, bit_width(type),
          bit_width(in[0].type), in[0].type);
  return {{type, in[0].shape}};
}

void Bitcast::run(Inputs in, Outputs out) const {
  if (std::cmp_equal(bit_width(type), 8 * element_size(type))) return copy_all(in[0], out[0]);
  copy_all(unpack(type, in[0].shape(), pack(in[0])), out[0]);  // Sign- or zero-extends to the new type's storage.
}

Specs Transpose::infer(InputSpecs in) const {
  Dims sorted = permutation;
  std::ranges::sort(sorted);
  require(sorted == iota(in[0].rank()), "the permutation is {}, expected each axis of {} once", permutation,
          in[0].shape);
  Spec y{in[0].type, {}};
  for (const Dim axis : permutation) y.shape.push_back(in[0].dim(axis));
  return {y};
}

void Transpose::run(Inputs in, Outputs out) const {
  const Dims of_x = strides_of(in[0].shape());
  Dims strides;
  for (const Dim axis : permutation) strides.push_back(of_x[axis]);
  copy_strided(in[0], 0, strides, out[0]);
}

Specs Slice::infer(InputSpecs in) const {
  check_one_per_axis("the start", start, in[0]);
  check_one_per_axis("the step", step, in[0]);
  check_one_per_axis("the size", shape, in[0]);
  for (Dim axis = 0; axis < in[0].rank(); ++axis) {
    require(shape[axis] >= 0, "the size is {}, expected no negative entry", shape);
    if (shape[axis] == 0) continue;
    const Dim last = checked_add(start[axis], checked_multiply(shape[axis] - 1, step[axis]));
    require(std::min(start[axis], last) >= 0 && std::max(start[axis], last) < in[0].dim(axis),
            "the slice of axis {} runs from {} to {}, outside shape {}", axis, start[axis], last, in[0].shape);
  }
  return {{in[0].type, shape}};
}

void Slice::run(Inputs in, Outputs out) const {
  if (out[0].size() == 0) return;
  Dims strides = strides_of(in[0].shape());
  Dim offset = 0;
  for (Dim axis = 0; axis < in[0].rank(); ++axis) {
    offset += start[axis] * strides[axis];
    strides[axis] *= shape[axis] > 1 ? step[axis] : 0;  // A step that is never taken may be of any size.
  }
  copy_strided(in[0], offset, strides, out[0]);
}

Specs Broadcast::infer(InputSpecs in) const {
  check_broadcasts("the input", in[0], shape);
  return {{in[0].type, shape}};
}

void Broadcast::run(Inputs in, Outputs out) const {
  copy_strided(in[0], 0, broadcast_strides(in[0].shape(), out[0].rank()), out[0]);
}

Specs Tile::infer(InputSpecs in) const {
  check_one_per_axis("multiples", multiples, in[0]);
  for (const Dim multiple : multiples) require(multiple >= 0, "multiples is {}, expected no negative entry", multiples);
  Spec y = in[0];
  for (Dim axis = 0; axis < y.rank(); ++axis) y.shape[axis] = checked_multiply(y.shape[axis], multiples[axis]);
  return {y};
}

void Tile::run(Inputs in, Outputs out) const {
  copy_by_axis(in[0], {}, out[0], [&](Dim axis, Dim i) { return i % in[0].dim(axis); });
}

Specs Concat::infer(InputSpecs in) const {
  check_axis(axis, in[0].rank());
  Spec y = in[0];
  for (const Spec& part : in.subspan(1)) {
    check_same_type(in[0], part);
    Shape expected = in[0].shape;
    expected[axis] = kUnknownExtent;
    require(matches(part.shape, expected), "the parts have shapes {} and {}, which may differ on axis {} alone",
            in[0].shape, part.shape, axis);
    y.shape[axis] = checked_add(y.shape[axis], part.dim(axis));
  }
  return {y};
}

void Concat::run(Inputs in, Outputs out) const {
  if (out[0].size() == 0) return;
  const Dim rows = element_count(out[0].shape(), 0, axis);
  std::byte* to = writable(out[0]);
  for (Dim row = 0; row < rows; ++row) {
    for (const Tensor& part : in) {
      const std::size_t row_bytes = part.byte_size() / rows;
      to = std::copy_n(part.data<std::byte>() + row * row_bytes, row_bytes, to);
    }
  }
}

Specs Pad::infer(InputSpecs in) const {
  check_one_per_axis("the padding before", before, in[0]);
  check_one_per_axis("the padding after", after, in[0]);
  if (in[1]) {
    check_same_type(in[0], in[1]);
    require(element_count(in[1].shape) == 1, "the fill value has shape {}, expected one element", in[1].shape);
  }
  Spec y = in[0];
  for (Dim axis = 0; axis < y.rank(); ++axis) {
    const Dim kept =
        checked_add(checked_add(y.dim(axis), std::min<Dim>(before[axis], 0)), std::min<Dim>(after[axis], 0));
    y.shape[axis] = checked_add(checked_add(y.dim(axis), before[axis]), after[axis]);
    require(y.dim(axis) >= 0, "padding {} and {} removes more than axis {} of {} has", before[axis], after[axis], axis,
            in[0].shape);
    require(mode == constant || kept > 0 || y.dim(axis) == 0, "axis {} of {} keeps no element to pad with", axis,
            in[0].shape);
  }
  return {y};
}

void Pad::run(Inputs in, Outputs out) const {
  const Tensor& x = in[0];
  const Tensor fill = in[1] ? in[1] : tensor_of_integers(x.type(), {}, {0});
  copy_by_axis(x, fill, out[0], [&](Dim axis, Dim i) {
    const Dim removed = -std::min<Dim>(before[axis], 0);
    const Dim kept = x.dim(axis) - removed + std::min<Dim>(after[axis], 0);
    const Dim among_kept = padded_index(mode, i - std::max<Dim>(before[axis], 0), kept);
    return among_kept == kFill ? kFill : removed + among_kept;
  });
}

Specs Select::infer(InputSpecs in) const {
  require(in[0].type == ElementType::boolean, "the condition has type {}, expected bool", in[0].type);
  check_same_type(in[1], in[2]);
  return {{in[1].type, broadcast_shapes(in[0].shape, broadcast_shapes(in[1].shape, in[2].shape))}};
}

void Select::run(Inputs in, Outputs out) const {
  const Tensor& y = out[0];
  const std::vector<std::int64_t> condition = widen<std::int64_t>(in[0], y.shape());
  const Tensor a = allocate(y.type(), y.shape());
  copy_strided(in[1], 0, broadcast_strides(in[1].shape(), y.rank()), a);
  copy_strided(in[2], 0, broadcast_strides(in[2].shape(), y.rank()), y);
  const std::size_t size = element_size(y.type());
  for (Dim i = 0; i < y.size(); ++i) {
    if (condition[i] != 0) std::memcpy(writable(y) + i * size, a.data<std::byte>() + i * size, size);
  }
}

}  // namespace qref::ops
