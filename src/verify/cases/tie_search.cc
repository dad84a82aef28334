// For small changes, an unrounded value is a linear function of each input element. So changing one element a little
// shows the slope of every unrounded value that depends on it, and that slope says how far the element must move to
// put the value on its nearest tie.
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

std::vector<double> values_named(const Interpreter* run, const std::string& name) {
  if (run == nullptr) return {};
  const auto found = std::ranges::find(run->kept(), name, &NamedTensor::name);
  return found == run->kept().end() ? std::vector<double>() : widen<double>(found->value);
}

// One of the values that the model rounds, chosen at random.
struct Target {
  std::string name;
  std::vector<double> unrounded;
  std::vector<bool> clamped;  ///< Whether the result is at its least or greatest, where a tie would not show.
};

std::optional<Target> choose_target(const Interpreter& run, Random& random) {
  std::vector<std::size_t> candidates;
  for (std::size_t k = 0; k < run.kept().size(); ++k) {
    if (run.kept_origins()[k].role == InnerRole::unrounded) candidates.push_back(k);
  }
  if (candidates.empty()) return std::nullopt;
  const std::size_t chosen = candidates[random.between(0, std::ssize(candidates) - 1)];
  Target target{run.kept()[chosen].name, widen<double>(run.kept()[chosen].value)};
  target.clamped.resize(target.unrounded.size());
  const std::vector<double> rounded = values_named(&run, run.kept_origins()[chosen].result);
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
  const Interpreter* first = run(inputs);
  const std::optional<Target> target = first == nullptr ? std::nullopt : choose_target(*first, random);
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
