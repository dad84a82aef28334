// What the remarks of ops/remarks.h add to an allowance.
#include "ops/remarks.h"

#include <algorithm>
#include <cmath>

#include "tensor/elements.h"
#include "verify/allowance/rules.h"

namespace qref::allowance {
namespace {

// A position up to n is off by a few times n epsilons, and so is the weight of each element that the filter takes. At a
// position that is as near as that to a whole number, a device may take one more on either side.
Reals position_error(const ops::Interpolated& how, const Tensor& x, const Precision& precision) {
  Reals nearby = widen<double>(x);
  Shape shape = x.shape();
  double share = 0;
  for (const auto& [axis, below, fractions, reach] : how.axes) {
    const double error = 4 * precision.wide_epsilon() * static_cast<double>(x.dim(axis));
    share += error;
    const AxisSplit from = split_at(shape, axis);
    shape[axis] = std::ssize(below);
    const AxisSplit to = split_at(shape, axis);
    Reals most(element_count(shape));
    for (Dim position = 0; position < std::ssize(most); ++position) {
      const Dim i = position / to.inner % to.extent;
      const Dim first = std::max<Dim>(below[i] - reach - (fractions[i] <= error ? 1 : 0), 0);
      const Dim last = std::min(below[i] + 1 + reach + (fractions[i] >= 1 - error ? 1 : 0), from.extent - 1);
      for (Dim k = first; k <= last; ++k)
        most[position] = std::fmax(most[position],
                                   std::abs(nearby[from.at(position / to.inner / to.extent, k, position % to.inner)]));
    }
    nearby = std::move(most);
  }
  for (double& value : nearby) value *= share;
  return nearby;
}

// Half a unit in the last place for each step so far.
Reals stepping_error(const Tensor& y, const Precision& precision) {
  Reals error = widen<double>(y);
  double total = 0;
  for (double& value : error) value = total += precision.ulp(value) / 2;
  return error;
}

}  // namespace

Reals remarked_error(const ops::Operator& op, const Tensors& operands, const Precision& precision) {
  if (const auto* how = op.as<ops::Interpolated>()) return position_error(*how, operands[1], precision);
  return op.as<ops::Stepped>() != nullptr ? stepping_error(operands[0], precision) : Reals();
}

}  // namespace qref::allowance
