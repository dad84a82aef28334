// A tensor as plain kernels see it: in a wide type (see elements.h), and indexed by coordinates, as x(n, pixel, c).
#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <utility>
#include <vector>

#include "tensor/elements.h"

namespace qref {

/// Elements in row-major order under kRank axes. One of these may stand for several neighbouring axes of the tensor, so
/// that one kernel serves every rank.
template <class T, std::size_t kRank>
class Array {
 public:
  using Extents = std::array<Dim, kRank>;

  /// For a result. Every element is 0.
  explicit Array(const Extents& extents) : extents_(extents), elements_(element_count(shape())) {}

  Array(const Extents& extents, std::vector<T> elements) : extents_(extents), elements_(std::move(elements)) {
    assert(std::ssize(elements_) == element_count(shape()));
  }
  Array(const Extents& extents, const Tensor& tensor) : Array(extents, widen<T>(tensor)) {}

  /// Under the tensor's own axes.
  explicit Array(const Tensor& tensor) : elements_(widen<T>(tensor)) {
    assert(tensor.shape().size() == kRank);
    std::ranges::copy(tensor.shape(), extents_.begin());
  }

  Dim dim(std::size_t axis) const { return extents_[axis]; }

  template <class... Index>
  T& operator()(Index... index) {
    return elements_[position(index...)];
  }
  template <class... Index>
  const T& operator()(Index... index) const {
    return elements_[position(index...)];
  }

  /// How many elements come before this one, which is the same in the tensor.
  template <class... Index>
  Dim position(Index... index) const {
    static_assert(sizeof...(index) == kRank);
    Dim before = 0;
    const Dim* extent = extents_.data();
    ((assert(0 <= index && index < *extent), before = before * *extent++ + index), ...);
    return before;
  }

  std::vector<T> elements() && { return std::move(elements_); }

  /// Writes every element of `out`, as narrow() does.
  void store(const Tensor& out) const { narrow(elements_, out); }

 private:
  Shape shape() const { return {extents_.begin(), extents_.end()}; }

  Extents extents_{};
  std::vector<T> elements_;
};

/// [N, spatial..., C] as [N, pixels, C].
inline std::array<Dim, 3> as_pixels(const Shape& image) {
  return {image.front(), element_count(image, 1, std::ssize(image) - 1), image.back()};
}

/// [..., rows, columns] as [matrices, rows, columns].
inline std::array<Dim, 3> as_matrices(const Shape& shape) {
  const Dim rank = std::ssize(shape);
  return {element_count(shape, 0, rank - 2), shape[rank - 2], shape[rank - 1]};
}

/// Any shape as [the axes before `axis`, `axis`, the axes after it].
inline std::array<Dim, 3> around_axis(const Shape& shape, Dim axis) {
  const AxisSplit split = split_at(shape, axis);
  return {split.outer, split.extent, split.inner};
}

}  // namespace qref
