#include "ops/window.h"

#include <algorithm>

#include "tensor/error.h"

namespace qref::ops {
namespace {

// The kernel indices [first, last) of one axis that lie inside the image, for output index `at`.
std::pair<Dim, Dim> inside(const WindowAxis& axis, Dim extent, Dim at) {
  const Dim origin = at * axis.stride - axis.pad_before;
  const Dim first = origin >= 0 ? 0 : (-origin - 1) / axis.dilation + 1;
  const Dim last = origin >= extent ? 0 : std::min((extent - 1 - origin) / axis.dilation + 1, axis.size);
  return {first, std::max(first, last)};
}

}  // namespace

Dim WindowAxis::span() const {
  require(size >= 1 && stride >= 1 && dilation >= 1,
          "a window has size {}, stride {} and dilation {}, expected at least 1 each", size, stride, dilation);
  return checked_add(checked_multiply(size - 1, dilation), 1);
}

Dim WindowAxis::output_extent(Dim extent) const {
  const Dim padded = checked_add(checked_add(extent, pad_before), pad_after);
  require(span() <= padded, "the window spans {}, more than the extent {} with padding {} and {}", span(), extent,
          pad_before, pad_after);
  return (padded - span()) / stride + 1;
}

void WindowAxis::pad_same(Dim extent, bool odd_at_start) {
  const Dim reach = span();
  const Dim last_start = (std::max<Dim>(extent, 1) - 1) / stride * stride;
  const Dim total = std::max<Dim>(checked_add(last_start, reach) - extent, 0);
  pad_before = odd_at_start ? total - total / 2 : total / 2;
  pad_after = total - pad_before;
}

Shape spatial_extents(const Shape& image) {
  require(image.size() >= 2, "an image has shape {}, expected a batch axis and a channel axis", image);
  return {image.begin() + 1, image.end() - 1};
}

Shape windowed_shape(const Shape& image, const Window& window, Dim channels) {
  require(image.size() == window.size() + 2, "the input has rank {}, expected {} for a window of {} axes", image.size(),
          window.size() + 2, window.size());
  Shape shape{image[0]};
  for (std::size_t axis = 0; axis < window.size(); ++axis) shape.push_back(window[axis].output_extent(image[axis + 1]));
  shape.push_back(channels);
  return shape;
}

std::vector<Tap> taps_inside(const Window& window, const Shape& extents, const Dims& at) {
  std::vector<Tap> taps{{0, 0}};
  for (std::size_t a = 0; a < window.size(); ++a) {
    const WindowAxis& axis = window[a];
    const auto [first, last] = inside(axis, extents[a], at[a]);
    std::vector<Tap> longer;
    for (const Tap& tap : taps) {
      for (Dim k = first; k < last; ++k) {
        const Dim i = at[a] * axis.stride + k * axis.dilation - axis.pad_before;
        longer.push_back({checked_add(checked_multiply(tap.kernel, axis.size), k), tap.image * extents[a] + i});
      }
    }
    taps = std::move(longer);
  }
  return taps;
}

std::vector<Tap> all_taps(const Window& window, const Shape& extents, const Dims& at) {
  Dim count = 1;
  for (const WindowAxis& axis : window) count = checked_multiply(count, axis.size);
  std::vector<Tap> taps(count);
  for (Dim k = 0; k < count; ++k) taps[k] = {k, Tap::kPadding};
  for (const Tap& tap : taps_inside(window, extents, at)) taps[tap.kernel] = tap;
  return taps;
}

Dims window_counts(const Window& window, const Shape& extents) {
  Dims counts{1};
  for (std::size_t a = 0; a < window.size(); ++a) {
    const Dim outputs = window[a].output_extent(extents[a]);
    Dims longer;
    for (const Dim count : counts) {
      for (Dim at = 0; at < outputs; ++at) {
        const auto [first, last] = inside(window[a], extents[a], at);
        longer.push_back(checked_multiply(count, last - first));
      }
    }
    counts = std::move(longer);
  }
  return counts;
}

}  // namespace qref::ops
