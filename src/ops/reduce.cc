#include "ops/reduce.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/scalar.h"
#include "tensor/array.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

// a > b, where a NaN is greater than every number.
template <class T>
bool above(T a, T b) {
  return a > b || (std::isnan(a) && !std::isnan(b));
}

Shape with_extent(Shape shape, Dim axis, Dim extent) {
  shape[axis] = extent;
  return shape;
}

}  // namespace

Specs Reduce::infer(InputSpecs in) const {
  check_defined(function, in[0].type);
  require(is_float(type) == is_float(in[0].type), "{} cannot be reduced to {}", in[0].type, type);
  Spec y{type, in[0].shape};
  for (const Dim axis : axes) {
    check_axis(axis, y.rank());
    y.shape[axis] = 1;
  }
  return {y};
}

// y[index, with 0 on each reduced axis] takes in x[index], for each index in row-major order.
void Reduce::run(Inputs in, Outputs out) const {
  const Dims strides = broadcast_strides(out[0].shape(), out[0].rank());  // 0 on the reduced axes.
  const Combiner combine(function, type, overflow, out[0].shape());
  with_wide_type(type, [&]<class T>(T) {
    std::vector<T> y(out[0].size(), combine.identity<T>());
    Dims index(in[0].rank());
    for (const T x : widen<T>(in[0])) {
      const Dim position = std::inner_product(index.begin(), index.end(), strides.begin(), Dim{0});
      y[position] = combine(y[position], x, position);
      advance(index, in[0].shape());
    }
    narrow(y, out[0]);
  });
}

Specs Cumulate::infer(InputSpecs in) const {
  check_defined(function, in[0].type);
  check_axis(axis, in[0].rank());
  return {in[0]};
}

void Cumulate::run(Inputs in, Outputs out) const {
  if (out[0].size() == 0) return;
  const Combiner combine(function, out[0].type(), overflow, out[0].shape());
  with_wide_type(out[0].type(), [&]<class T>(T) {
    const Array<T, 3> x(around_axis(in[0].shape(), axis), in[0]);
    Array<T, 3> y(around_axis(out[0].shape(), axis));
    for (Dim outer = 0; outer < x.dim(0); ++outer) {
      for (Dim inner = 0; inner < x.dim(2); ++inner) {
        T running = combine.identity<T>();
        for (Dim step = 0; step < x.dim(1); ++step) {
          const Dim i = reverse ? x.dim(1) - 1 - step : step;
          const Dim previous = reverse ? i + 1 : i - 1;
          if (!exclusive || step > 0) {
            running = combine(running, x(outer, exclusive ? previous : i, inner), y.position(outer, i, inner));
          }
          y(outer, i, inner) = running;
        }
      }
    }
    y.store(out[0]);
  });
}

Specs ArgReduce::infer(InputSpecs in) const {
  check_axis(axis, in[0].rank());
  require(in[0].dim(axis) > 0, "axis {} of {} is empty, so it has no extreme", axis, in[0].shape);
  require(is_integer(type) && fits(in[0].dim(axis) - 1, type), "{} cannot index axis {} of {}", type, axis,
          in[0].shape);
  return {{type, with_extent(in[0].shape, axis, 1)}};
}

void ArgReduce::run(Inputs in, Outputs out) const {
  if (out[0].size() == 0) return;
  with_wide_type(in[0].type(), [&]<class T>(T) {
    const auto beats = [&](T a, T b) {
      if (std::isnan(a) != std::isnan(b)) return std::isnan(a) != ignore_nan;
      return largest ? a > b : a < b;
    };
    const Array<T, 3> x(around_axis(in[0].shape(), axis), in[0]);
    Array<Dim, 3> y(around_axis(out[0].shape(), axis));
    for (Dim outer = 0; outer < x.dim(0); ++outer) {
      for (Dim inner = 0; inner < x.dim(2); ++inner) {
        Dim winner = 0;
        for (Dim i = 1; i < x.dim(1); ++i) {
          const T candidate = x(outer, i, inner);
          const T best = x(outer, winner, inner);
          if (last_of_ties ? !beats(best, candidate) : beats(candidate, best)) winner = i;
        }
        y(outer, 0, inner) = winner;
      }
    }
    y.store(out[0]);
  });
}

Specs TopK::infer(InputSpecs in) const {
  check_axis(axis, in[0].rank());
  require(0 <= k && k <= in[0].dim(axis), "k is {}, expected at most the {} elements of axis {}", k, in[0].dim(axis),
          axis);
  const Shape shape = with_extent(in[0].shape, axis, k);
  return {{in[0].type, shape}, {index_type, shape}};
}

void TopK::run(Inputs in, Outputs out) const {
  if (out[0].size() == 0) return;
  with_wide_type(in[0].type(), [&]<class T>(T) {
    const Array<T, 3> x(around_axis(in[0].shape(), axis), in[0]);
    Array<T, 3> values(around_axis(out[0].shape(), axis));
    Array<Dim, 3> indices(around_axis(out[1].shape(), axis));
    for (Dim outer = 0; outer < x.dim(0); ++outer) {
      for (Dim inner = 0; inner < x.dim(2); ++inner) {
        Dims order = iota(x.dim(1));
        std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](Dim i, Dim j) {
          const T a = x(outer, i, inner);
          const T b = x(outer, j, inner);
          if (above(a, b) || above(b, a)) return above(a, b) == largest;
          return last_of_ties ? i > j : i < j;
        });
        for (Dim place = 0; place < k; ++place) {
          values(outer, place, inner) = x(outer, order[place], inner);
          indices(outer, place, inner) = order[place];
        }
      }
    }
    values.store(out[0]);
    indices.store(out[1]);
  });
}

}  // namespace qref::ops
