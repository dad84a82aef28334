#include "verify/diff/switches.h"

#include <algorithm>
#include <bit>

#include "api/model_contents.h"
#include "graph/arithmetic.h"
#include "verify/diff/replay.h"

namespace qref {

Switches::Switches(const Model& model, const std::vector<std::string>& inner_values) : groups(5) {
  const bool has_lstm = std::ranges::any_of(
      inner_values, [](const std::string& name) { return name.ends_with("_recurrent_accumulator"); });
  for (const std::string& setting : arithmetic_settings()) {
    const Arithmetic effect = ArithmeticRules(setting).at({});
    if (effect.scaling) groups[0].push_back(setting);
    if (effect.rounding) groups[1].push_back(setting);
    if (effect.derivation || effect.multiplier_cut) groups[2].push_back(setting);
    if (effect.zero_before_round) groups[3].push_back(setting);
    if (effect.accumulation) groups[4].push_back(setting);
    if (effect.integer_qdq && model.contents().program().regroup) regrouping = setting;
    if (has_lstm && setting.ends_with("=on")) lstm.push_back(setting);
    if (has_lstm && effect.bias_ignored && effect.peephole_stride) lstm_preset = setting;
  }
}

std::vector<std::string> Switches::singles() const {
  std::vector<std::string> all = lstm;
  for (const std::vector<std::string>& group : groups) all.insert(all.end(), group.begin(), group.end());
  if (!lstm_preset.empty()) all.push_back(lstm_preset);
  if (!regrouping.empty()) all.push_back(regrouping);
  return all;
}

std::vector<std::string> Switches::combinations() const {
  std::vector<std::string> all;
  for (std::size_t a = 0; a < groups.size(); ++a) {
    for (const std::string& first : groups[a]) {
      if (!regrouping.empty()) all.push_back(joined(regrouping, first));
      for (std::size_t b = a + 1; b < groups.size(); ++b) {
        for (const std::string& second : groups[b]) all.push_back(joined(first, second));
      }
    }
  }
  for (int count = 2; count < std::ssize(lstm); ++count) {
    for (unsigned chosen = 0; chosen < 1U << lstm.size(); ++chosen) {
      if (std::popcount(chosen) != count) continue;
      std::string& list = all.emplace_back();
      for (std::size_t k = 0; k < lstm.size(); ++k) list = joined(list, (chosen >> k & 1) != 0 ? lstm[k] : "");
    }
  }
  return all;
}

}  // namespace qref
