// Reductions and normalizations that several formats define alike.
#pragma once

#include "graph/builder.h"
#include "ops/window.h"

namespace qref {

enum class Statistic { sum, product, maximum, minimum, mean, l1, l2, sum_of_squares, log_sum, log_sum_exp };

/// Of x along `axes`, in x's type. Floats work in binary64 and round once. Integer sums and products wrap;
/// an integer mean, root or logarithm is rounded toward zero.
Value statistic(Statistic which, Value x, const Dims& axes, bool keep_axes);

/// The mean along `axes` and the mean of the squared distances from it, as float64, with the axes kept.
struct Moments {
  Value mean;
  Value variance;
};
Moments moments(Value x, const Dims& axes);

/// (x - mean) / sqrt(variance + epsilon) * scale + bias in binary64, rounded once to x's type.
/// All broadcast to x and may be of any float type; scale and bias may be absent.
Value normalize(Value x, const Moments& of, double epsilon, Value scale, Value bias);

/// x / (bias + alpha * sum of x^2)^beta in binary64, rounded once. The sum reaches this far each way along `axis`.
struct LocalResponse {
  Dim axis;
  Dim before;
  Dim after;
  double bias;
  double alpha;
  double beta;
};
Value normalize_locally(Value x, const LocalResponse& how);

/// How many of each window's taps lie inside the image x [N, spatial..., C], as a constant [1, spatial..., 1].
Value window_sizes(Value x, const ops::Window& window, ElementType type);

/// The mean of each window's elements inside the float image x [N, spatial..., C], rounded once.
Value average_pool(Value x, const ops::Window& window);

}  // namespace qref
