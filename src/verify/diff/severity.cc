#include "verify/diff/severity.h"

#include <algorithm>
#include <cmath>

#include "quant/elementary.h"
#include "tensor/elements.h"
#include "verify/allowance/sizes.h"
#include "verify/diagnose/region.h"
#include "verify/pieces/slice.h"

namespace qref {
namespace {

// A step that another rounding moves can grow to a few within one layer, as in a softmax.
constexpr double kMostStepsFromRounding = 4;

// Floats that are dequantized integers are off by whole steps. Others have no step, and no guess hits them by chance.
// Any single error is a whole step of something, so a gross one counts only if the values are whole steps apart too.
std::optional<double> step_of_floats(const std::vector<double>& values, const std::vector<double>& errors,
                                     bool are_gross) {
  std::vector<double> distances = errors;
  double largest_step = HUGE_VAL;
  if (are_gross) {
    const auto [least, most] = std::ranges::minmax(values);
    for (const double value : values) distances.push_back(value - least);
    // In a step far larger than their range, which takes in the zero point, all of them would be about 0 steps apart.
    if (const double range = std::max(most, 0.0) - std::min(least, 0.0); range > 0) largest_step = 2 * range;
  }
  for (int steps = 1; steps <= kMostStepsFromRounding; ++steps) {
    const double step = std::ranges::min(errors) / steps;
    const auto is_whole = [&](double distance) { return std::abs(std::remainder(distance, step)) < step / 64; };
    if (step < largest_step && std::ranges::all_of(distances, is_whole)) return step;
  }
  return std::nullopt;
}

}  // namespace

double largest_own_error(const TensorDiff& tensor) {
  if (!tensor.own.problem.empty() || !is_float(tensor.own.type)) return tensor.own.largest_error;
  const auto is_finite_where_wrong = [&](const Tensor& x) {
    return std::ranges::all_of(widen<double>(elements_at(x, tensor.wrong)),
                               [](double value) { return std::isfinite(value); });
  };
  return is_finite_where_wrong(tensor.device) && is_finite_where_wrong(tensor.expected) ? tensor.own.largest_error
                                                                                        : kUnboundedError;
}

bool is_gross(const TensorDiff& tensor) {
  if (!tensor.own.problem.empty()) return true;
  if (!is_float(tensor.own.type)) return tensor.own.largest_error > kMostStepsFromRounding;
  if (tensor.own.type == ElementType::float8e8m0 && largest_own_error(tensor) != kUnboundedError) {
    // Another rule for a block's scale halves or doubles it.
    return std::ranges::any_of(tensor.own.histogram,
                               [](const HistogramBin& bin) { return bin.low < -1 || bin.high > 1; });
  }
  return largest_own_error(tensor) > allowance::typical_size(widen<double>(tensor.expected)) / 4;
}

// Rounding down in place of to the nearest changes half of n elements. The margin is a quarter of them, or in a small
// tensor four standard deviations.
bool is_too_dense_for_rounding(const TensorDiff& tensor) {
  const auto n = static_cast<double>(tensor.device.size());
  return !is_float(tensor.own.type) &&
         static_cast<double>(tensor.wrong.size()) > n / 2 + std::max(n / 4, 2 * std::sqrt(n));
}

bool has_stray_steps(const TensorDiff& tensor) {
  return tensor.own.problem.empty() && !is_float(tensor.own.type) && tensor.own.type != ElementType::boolean &&
         tensor.own.largest_error <= 1 && !is_too_dense_for_rounding(tensor);
}

// A guess has to hit which elements are wrong, and the sign and size of each error. Those at the least value do not
// count among the places, as a ReLU or a softmax keeps most of them there whatever the guess.
bool is_easy_to_fit(const TensorDiff& tensor) {
  constexpr Dim kBitsToConvince = 24;
  const Dim wrong = std::ssize(tensor.wrong);
  if (!tensor.own.problem.empty() || wrong == 0 || wrong >= kBitsToConvince) return false;
  const std::vector<double> expected = widen<double>(tensor.expected);
  std::vector<double> errors = widen<double>(elements_at(tensor.device, tensor.wrong));
  const double least = std::ranges::min(expected);
  Dim places = std::ssize(expected) - std::ranges::count(expected, least);
  for (Dim k = 0; k < wrong; ++k) {
    errors[k] = std::abs(errors[k] - expected[tensor.wrong[k]]);
    places += expected[tensor.wrong[k]] == least ? 1 : 0;
  }
  const std::optional<double> step = is_float(tensor.own.type) ? step_of_floats(expected, errors, is_gross(tensor)) : 1;
  if (!step) return false;
  double log_of_choices = -diagnose::log_chance(places, wrong, wrong, wrong);
  for (const double error : errors) log_of_choices += elementary::log(2 * std::max(error / *step, 1.0));
  return log_of_choices < kBitsToConvince * elementary::log(2);
}

}  // namespace qref
