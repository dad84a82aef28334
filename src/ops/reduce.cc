#include "ops/reduce.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/scalar.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

// The order of numbers, with every NaN above them all.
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

void Reduce::run(Inputs in, Outputs out) const {
  const Dims strides = broadcast_strides(out[0].shape(), out[0].rank());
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
  const AxisSplit split = split_at(in[0].shape(), axis);
  const Combiner combine(function, out[0].type(), overflow, out[0].shape());
  with_wide_type(out[0].type(), [&]<class T>(T) {
    const std::vector<T> x = widen<T>(in[0]);
    std::vector<T> y(x.size());
    for (Dim o = 0; o < split.outer && !x.empty(); ++o) {
      for (Dim n = 0; n < split.inner; ++n) {
        const auto at = [&](Dim step) { return split.at(o, reverse ? split.extent - 1 - step : step, n); };
        T running = combine.identity<T>();
        for (Dim step = 0; step < split.extent; ++step) {
          if (!exclusive || step > 0) running = combine(running, x[at(exclusive ? step - 1 : step)], at(step));
          y[at(step)] = running;
        }
      }
    }
    narrow(y, out[0]);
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
  const AxisSplit split = split_at(in[0].shape(), axis);
  Dims best(out[0].size());
  with_wide_type(in[0].type(), [&]<class T>(T) {
    const auto beats = [&](T a, T b) {
      if (std::isnan(a) != std::isnan(b)) return std::isnan(a) != ignore_nan;
      return largest ? a > b : a < b;
    };
    const std::vector<T> x = widen<T>(in[0]);
    for (Dim position = 0; position < std::ssize(best); ++position) {
      const auto at = [&](Dim i) { return x[split.at(position / split.inner, i, position % split.inner)]; };
      Dim& winner = best[position];
      for (Dim i = 1; i < split.extent; ++i) {
        if (last_of_ties ? !beats(at(winner), at(i)) : beats(at(i), at(winner))) winner = i;
      }
    }
  });
  narrow(best, out[0]);
}

Specs TopK::infer(InputSpecs in) const {
  check_axis(axis, in[0].rank());
  require(0 <= k && k <= in[0].dim(axis), "k is {}, expected at most the {} elements of axis {}", k, in[0].dim(axis),
          axis);
  const Shape shape = with_extent(in[0].shape, axis, k);
  return {{in[0].type, shape}, {index_type, shape}};
}

void TopK::run(Inputs in, Outputs out) const {
  const AxisSplit from = split_at(in[0].shape(), axis);
  const AxisSplit to = split_at(out[0].shape(), axis);
  Dims indices(out[0].size());
  with_wide_type(in[0].type(), [&]<class T>(T) {
    const std::vector<T> x = widen<T>(in[0]);
    std::vector<T> values(indices.size());
    for (Dim o = 0; o < from.outer && !values.empty(); ++o) {
      for (Dim n = 0; n < from.inner; ++n) {
        Dims order = iota(from.extent);
        std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](Dim i, Dim j) {
          const T a = x[from.at(o, i, n)];
          const T b = x[from.at(o, j, n)];
          if (above(a, b) || above(b, a)) return above(a, b) == largest;
          return last_of_ties ? i > j : i < j;
        });
        for (Dim rank = 0; rank < k; ++rank) {
          values[to.at(o, rank, n)] = x[from.at(o, order[rank], n)];
          indices[to.at(o, rank, n)] = order[rank];
        }
      }
    }
    narrow(values, out[0]);
  });
  narrow(indices, out[1]);
}

}  // namespace qref::ops
