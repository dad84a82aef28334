#include "ops/pool.h"

#include <algorithm>
#include <cmath>

#include "ops/scalar.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

Shape pooled_shape(const Spec& x, const Window& window) {
  return windowed_shape(x.shape, window, x.shape.empty() ? 0 : x.shape.back());
}

// Calls visit(position, taps, first) for each output element. Tap t reads x[first + t.image * channels].
template <class Visit>
void for_each_window(const Tensor& x, const Tensor& y, const Window& window, Visit&& visit) {
  if (y.size() == 0) return;
  const Shape image = spatial_extents(x.shape());
  const Shape positions = spatial_extents(y.shape());
  const Dim channels = x.shape().back();
  const Dim batch_stride = element_count(image) * channels;
  Dim position = 0;
  for (Dim n = 0; n < y.dim(0); ++n) {
    Dims at(positions.size());
    do {
      const std::vector<Tap> taps = taps_inside(window, image, at);
      for (Dim c = 0; c < channels; ++c) visit(position++, taps, n * batch_stride + c);
    } while (advance(at, positions));
  }
}

// Each result has one term for each tap. Those in the padding are never visited, so the image bounds their number.
double pooling_work(const Window& window, InputSpecs in, InputSpecs out) {
  double taps = 1;
  for (Dim axis = 0; axis < std::ssize(window); ++axis) {
    taps *= std::min(static_cast<double>(window[axis].size), counted_extent(in[0], axis + 1));
  }
  return linear_work(in, out) + counted_elements(out[0]) * taps;
}

}  // namespace

Specs Pool::infer(InputSpecs in) const {
  check_defined(function, in[0].type);
  require(is_float(type) == is_float(in[0].type), "{} cannot be pooled to {}", in[0].type, type);
  return {{type, pooled_shape(in[0], window)}};
}

double Pool::work(InputSpecs in, InputSpecs out) const { return pooling_work(window, in, out); }

void Pool::run(Inputs in, Outputs out) const {
  const Dim channels = in[0].shape().back();
  const Combiner combine(function, type, Overflow::unpredictable, out[0].shape());
  with_wide_type(type, [&]<class T>(T) {
    const std::vector<T> x = widen<T>(in[0]);
    std::vector<T> y(out[0].size(), combine.identity<T>());
    for_each_window(in[0], out[0], window, [&](Dim position, const std::vector<Tap>& taps, Dim first) {
      for (const Tap& tap : taps) y[position] = combine(y[position], x[first + tap.image * channels], position);
    });
    narrow(y, out[0]);
  });
}

Specs StepwiseSum::infer(InputSpecs in) const {
  require(in[0].type == ElementType::float32, "a stepwise sum is of {}, expected float32", in[0].type);
  return {{in[0].type, pooled_shape(in[0], window)}};
}

double StepwiseSum::work(InputSpecs in, InputSpecs out) const { return pooling_work(window, in, out); }

void StepwiseSum::run(Inputs in, Outputs out) const {
  const Dim channels = in[0].shape().back();
  std::vector<double> y(out[0].size());
  for_each_window(in[0], out[0], window, [&](Dim position, const std::vector<Tap>& taps, Dim first) {
    float sum = 0;
    for (const Tap& tap : taps) sum += in[0].data<float>()[first + tap.image * channels];
    y[position] = sum;
  });
  narrow(y, out[0]);
}

Specs ArgMaxPool::infer(InputSpecs in) const { return {{ElementType::int64, pooled_shape(in[0], window)}}; }

double ArgMaxPool::work(InputSpecs in, InputSpecs out) const { return pooling_work(window, in, out); }

void ArgMaxPool::run(Inputs in, Outputs out) const {
  const Dim channels = in[0].shape().back();
  with_wide_type(in[0].type(), [&]<class T>(T) {
    const std::vector<T> x = widen<T>(in[0]);
    for_each_window(in[0], out[0], window, [&](Dim position, const std::vector<Tap>& taps, Dim first) {
      Dim best = -1;
      T most = 0;
      for (const Tap& tap : taps) {
        const T value = x[first + tap.image * channels];
        if (best >= 0 && !(value > most) && !(std::isnan(value) && !std::isnan(most))) continue;
        best = tap.image;
        most = value;
      }
      writable<std::int64_t>(out[0])[position] = best;
    });
  });
}

}  // namespace qref::ops
