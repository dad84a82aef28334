// What is rounded is, for a small change, linear in each input element. So one nudge shows the slope of every value
// that the element feeds, and the slope says how far to move it to reach that value's nearest tie.
#include "verify/cases/tie_search.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "tensor/elements.h"
#include "tensor/float_format.h"

namespace qref {
namespace {

constexpr int kNudges = 6;

Tensor with_element(const Tensor& tensor, Dim position, double value) {
  Tensor changed = cloned(tensor);
  const Tensor element = tensor_of_floats(tensor.type(), {}, {value});
  std::copy_n(element.data<std::byte>(), element.byte_size(), writable(changed) + position * element.byte_size());
  return changed;
}

std::vector<double> values_named(const std::vector<NamedTensor>* tensors, const std::string& name) {
  if (tensors == nullptr) return {};
  const auto found = std::ranges::find(*tensors, name, &NamedTensor::name);
  return found == tensors->end() ? std::vector<double>() : widen<double>(found->value);
}

// One of the values that the model rounds, chosen at random.
struct Target {
  std::string name;
  std::vector<double> unrounded;
  std::vector<bool> clamped;  ///< Whether the result is at its least or greatest, where a tie would not show.
};

std::optional<Target> choose_target(const std::vector<NamedTensor>& tensors, Random& random) {
  std::vector<std::string> names;
  for (const NamedTensor& tensor : tensors) {
    if (tensor.name.ends_with("unrounded")) names.push_back(tensor.name);
  }
  if (names.empty()) return std::nullopt;
  Target target{names[random.between(0, std::ssize(names) - 1)]};
  target.unrounded = values_named(&tensors, target.name);
  target.clamped.resize(target.unrounded.size());
  const std::vector<double> rounded = values_named(&tensors, target.name.substr(0, target.name.rfind('.')));
  if (rounded.size() != target.unrounded.size() || rounded.size() < 3) return target;
  const auto [low, high] = std::ranges::minmax(rounded);
  for (const double end : {low, high}) {
    const bool shared = std::ranges::count(rounded, end) > 1;
    for (std::size_t i = 0; shared && i < rounded.size(); ++i)
      target.clamped[i] = target.clamped[i] || rounded[i] == end;
  }
  return target;
}

}  // namespace

ValueRange range_of(const TensorInfo& input) {
  if (is_float(input.type)) return {-largest_finite(input.type), largest_finite(input.type), 0};
  const Dim low = std::max<Dim>(lowest(input.type), INT16_MIN);
  const Dim high = std::min<Dim>(highest(input.type), low + UINT16_MAX);
  const Dim zero = input.quantization ? input.quantization->zero_point : (low + high + 1) / 2;
  return {static_cast<double>(low), static_cast<double>(high), static_cast<double>(zero)};
}

bool aim_at_tie(std::vector<Tensor>& inputs, const std::vector<TensorInfo>& declared, const RunOnce& run,
                Random& random) {
  const std::vector<NamedTensor>* tensors = run(inputs);
  const std::optional<Target> target = tensors == nullptr ? std::nullopt : choose_target(*tensors, random);
  if (!target) return false;

  // Of all the moves that the nudges suggest, the one that ends nearest a tie is made.
  double nearest = 0.25;
  std::optional<std::pair<std::size_t, Tensor>> best;
  for (int nudge = 0; nudge < kNudges; ++nudge) {
    const std::size_t k = random.between(0, std::ssize(inputs) - 1);
    if (inputs[k].size() == 0) continue;
    const Dim position = random.between(0, inputs[k].size() - 1);
    const bool is_real = is_float(inputs[k].type());
    const ValueRange range = range_of(declared[k]);
    const double start = widen<double>(inputs[k])[position];
    const double step = is_real ? std::max(std::abs(start), 1.0) / 4 : start < range.high ? 1 : -1;
    std::vector<Tensor> nudged = inputs;
    nudged[k] = with_element(inputs[k], position, start + step);
    const std::vector<double> after = values_named(run(nudged), target->name);

    std::optional<double> chosen;
    for (std::size_t i = 0; after.size() == target->unrounded.size() && i < after.size(); ++i) {
      const double before = target->unrounded[i];
      const double slope = (after[i] - before) / step;
      if (target->clamped[i] || slope == 0 || !std::isfinite(slope)) continue;
      for (const double tie : {std::round(before) - 0.5, std::round(before) + 0.5}) {
        const double move = is_real ? (tie - before) / slope : std::round((tie - before) / slope);
        const double miss = std::abs(before + move * slope - tie);
        if (start + move < range.low || start + move > range.high || !(miss < nearest)) continue;
        nearest = miss;
        chosen = start + move;
      }
    }
    if (chosen) best = {k, with_element(inputs[k], position, *chosen)};
  }
  if (best) inputs[best->first] = best->second;
  return best.has_value();
}

}  // namespace qref
