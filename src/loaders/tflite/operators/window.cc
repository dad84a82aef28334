#include "loaders/tflite/operators/window.h"

namespace qref::tflite {

ops::Window sliding_window(const Op& op, const Shape& image, const Shape& sizes, Dilation dilation) {
  enum Padding { same, valid };
  const Dim padding = op.integer("padding");
  require(padding == same || padding == valid, "padding is {}, expected SAME or VALID", padding);
  const std::string_view letters = sizes.size() == 3 ? "dhw" : "hw";
  ops::Window window;
  for (std::size_t a = 0; a < sizes.size(); ++a) {
    const std::string letter(1, letters[a]);
    ops::WindowAxis axis{.size = sizes[a], .stride = op.integer_from("stride_" + letter, 1)};
    if (dilation == Dilation::from_options) axis.dilation = op.integer_from("dilation_" + letter + "_factor", 1);
    if (padding == same) axis.pad_same(image[a + 1]);
    window.push_back(axis);
  }
  return window;
}

ops::Window transposed_window(const Op& op, const Shape& image, const Shape& result, const Shape& sizes,
                              Dilation dilation) {
  ops::Window window = sliding_window(op, result, sizes, dilation);
  const Shape convolved = ops::windowed_shape(result, window, image.back());
  require(convolved == image, "the output shape is {}, from which the convolution gives {}, expected the input's {}",
          result, convolved, image);
  for (std::size_t a = 0; a < window.size(); ++a) {
    ops::WindowAxis& axis = window[a];
    axis.pad_after = (image[a + 1] - 1) * axis.stride + axis.span() - axis.pad_before - result[a + 1];
  }
  return window;
}

}  // namespace qref::tflite
