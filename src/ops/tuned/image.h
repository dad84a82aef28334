// A window's walk over an image with at most two spatial axes, in the one form that the twins take.
#pragma once

#include <algorithm>
#include <optional>

#include "ops/window.h"

namespace qref::tuned {

struct ImageAxis : ops::WindowAxis {
  Dim extent = 1;
  Dim outputs = 1;

  /// Where tap k of output position p lies. It may be outside [0, extent).
  Dim tap(Dim p, Dim k) const { return p * stride + k * dilation - pad_before; }
  bool holds(Dim position) const { return 0 <= position && position < extent; }
  bool is_padded() const { return !holds(tap(0, 0)) || !holds(tap(outputs - 1, size - 1)); }
};

struct Image {
  Dim batch;
  ImageAxis y;
  ImageAxis x;
  Dim channels;

  /// Nothing for more axes, or for a window that lies mostly in padding, which the plain kernels skip and a twin fills.
  static std::optional<Image> of(const ops::Window& window, const Shape& input, const Shape& output) {
    const Dim rank = std::ssize(window);
    if (rank > 2) return {};
    Image image{.batch = input.front(), .channels = input.back()};
    for (Dim k = 0; k < rank; ++k) {
      const ops::WindowAxis& axis = window[k];
      const Dim most = input[k + 1] + 8;
      if (std::min(axis.pad_before, axis.pad_after) < 0 || std::max(axis.pad_before, axis.pad_after) > most) return {};
      ImageAxis& to = k == rank - 1 ? image.x : image.y;
      to = {axis, input[k + 1], output[k + 1]};
      if (to.outputs == 1) to.stride = 1;  // Unused, and perhaps too large to multiply.
      if (to.size == 1) to.dilation = 1;
    }
    const auto padded = [](const ImageAxis& axis) {
      return static_cast<double>(axis.pad_before + axis.extent + axis.pad_after);
    };
    const double padded_size = padded(image.y) * padded(image.x) * static_cast<double>(image.channels);
    if (padded_size > 4.0 * static_cast<double>(element_count(input)) + 0x1p20) return {};
    return image;
  }
};

}  // namespace qref::tuned
