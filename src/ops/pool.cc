#include "ops/pool.h"

#include <algorithm>
#include <cmath>

#include "ops/scalar.h"
#include "tensor/array.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

Shape pooled_shape(const Spec& x, const Window& window) {
  return windowed_shape(x.shape, window, x.shape.empty() ? 0 : x.shape.back());
}

template <class T>
struct Element {
  Dim pixel;
  T value;
};

// out[n, p, c] = combine(the elements x[n, pixel, c] under window p, the position of out[n, p, c]).
// Those elements come in kernel order, and leave out the padding.
template <class T, class Result, class Combine>
void pool(const Tensor& input, const Tensor& out, const Window& window, Combine combine) {
  if (out.size() == 0) return;
  const Array<T, 3> x(as_pixels(input.shape()), input);
  Array<Result, 3> y(as_pixels(out.shape()));
  const Shape x_extents = spatial_extents(input.shape());
  const Shape y_extents = spatial_extents(out.shape());

  for (Dim n = 0; n < y.dim(0); ++n) {
    for (Dim p = 0; p < y.dim(1); ++p) {
      const std::vector<Tap> taps = taps_inside(window, x_extents, coordinates(p, y_extents));
      std::vector<Element<T>> under_window(taps.size());
      for (Dim c = 0; c < y.dim(2); ++c) {
        for (std::size_t t = 0; t < taps.size(); ++t) under_window[t] = {taps[t].image, x(n, taps[t].image, c)};
        y(n, p, c) = combine(under_window, y.position(n, p, c));
      }
    }
  }
  y.store(out);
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
  const Combiner combine(function, type, Overflow::unpredictable, out[0].shape());
  with_wide_type(type, [&]<class T>(T) {
    const T identity = combine.identity<T>();
    pool<T, T>(in[0], out[0], window, [&](const std::vector<Element<T>>& elements, Dim position) {
      T result = identity;
      for (const Element<T>& x : elements) result = combine(result, x.value, position);
      return result;
    });
  });
}

Specs StepwiseSum::infer(InputSpecs in) const {
  require(in[0].type == ElementType::float32, "a stepwise sum is of {}, expected float32", in[0].type);
  return {{in[0].type, pooled_shape(in[0], window)}};
}

double StepwiseSum::work(InputSpecs in, InputSpecs out) const { return pooling_work(window, in, out); }

void StepwiseSum::run(Inputs in, Outputs out) const {
  pool<double, double>(in[0], out[0], window, [](const std::vector<Element<double>>& elements, Dim /*position*/) {
    float sum = 0;
    for (const Element<double>& x : elements) sum += static_cast<float>(x.value);
    return sum;
  });
}

Specs ArgMaxPool::infer(InputSpecs in) const { return {{ElementType::int64, pooled_shape(in[0], window)}}; }

double ArgMaxPool::work(InputSpecs in, InputSpecs out) const { return pooling_work(window, in, out); }

void ArgMaxPool::run(Inputs in, Outputs out) const {
  with_wide_type(in[0].type(), [&]<class T>(T) {
    pool<T, Dim>(in[0], out[0], window, [](const std::vector<Element<T>>& elements, Dim /*position*/) {
      Element<T> best{.pixel = -1, .value = 0};
      for (const Element<T>& x : elements) {
        if (best.pixel < 0 || x.value > best.value || (std::isnan(x.value) && !std::isnan(best.value))) best = x;
      }
      return best.pixel;
    });
  });
}

}  // namespace qref::ops
