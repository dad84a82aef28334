#include "graph/arithmetic.h"

#include <algorithm>
#include <array>

#include "tensor/error.h"

namespace qref {
namespace {

struct Setting {
  std::string_view spelling;
  void (*apply)(Arithmetic&);
};

template <auto Member, auto Choice>
constexpr void set(Arithmetic& arithmetic) {
  arithmetic.*Member = Choice;
}

constexpr void as_android_cpu(Arithmetic& a) {
  a.gate_scale_misread = a.bias_ignored = a.peephole_stride = true;
  a.hidden_zero_point_subtracted = a.projection_clip_scale = a.tiny_clip_ignored = true;
}

using A = Arithmetic;
constexpr auto kSettings = std::to_array<Setting>({
    {"rounding=single", set<&A::scaling, A::single_rounding>},
    {"rounding=double", set<&A::scaling, A::double_rounding>},
    {"rounding=float32", set<&A::scaling, A::float32>},
    {"rounding=binary64", set<&A::scaling, A::binary64>},
    {"rounding=down", set<&A::rounding, Rounding::down>},
    {"rounding=toward-zero", set<&A::rounding, Rounding::toward_zero>},
    {"ties=up", set<&A::rounding, Rounding::half_up>},
    {"ties=down", set<&A::rounding, Rounding::half_down>},
    {"ties=away", set<&A::rounding, Rounding::half_away>},
    {"ties=toward-zero", set<&A::rounding, Rounding::half_toward_zero>},
    {"ties=even", set<&A::rounding, Rounding::half_even>},
    {"multiplier=float32", set<&A::derivation, Derivation::float32>},
    {"multiplier=binary64", set<&A::derivation, Derivation::binary64>},
    {"multiplier=16-bit", set<&A::multiplier_cut, Rounding::half_up>},
    {"multiplier=16-bit-truncated", set<&A::multiplier_cut, Rounding::down>},
    {"zero-point=before", set<&A::zero_before_round, true>},
    {"zero-point=after", set<&A::zero_before_round, false>},
    {"accumulator=wrap", set<&A::accumulation, ops::Accumulation::wraps>},
    {"accumulator=saturate", set<&A::accumulation, ops::Accumulation::saturates>},
    {"accumulator=int16-pairs", set<&A::accumulation, ops::Accumulation::saturates_pairs>},
    {"android-cpu", as_android_cpu},
    {"gate-scale-misread=on", set<&A::gate_scale_misread, true>},
    {"gate-scale-misread=off", set<&A::gate_scale_misread, false>},
    {"bias-ignored=on", set<&A::bias_ignored, true>},
    {"bias-ignored=off", set<&A::bias_ignored, false>},
    {"peephole-stride=on", set<&A::peephole_stride, true>},
    {"peephole-stride=off", set<&A::peephole_stride, false>},
    {"hidden-zero-point-subtracted=on", set<&A::hidden_zero_point_subtracted, true>},
    {"hidden-zero-point-subtracted=off", set<&A::hidden_zero_point_subtracted, false>},
    {"projection-clip-scale=on", set<&A::projection_clip_scale, true>},
    {"projection-clip-scale=off", set<&A::projection_clip_scale, false>},
    {"tiny-clip-ignored=on", set<&A::tiny_clip_ignored, true>},
    {"tiny-clip-ignored=off", set<&A::tiny_clip_ignored, false>},
    {"qdq=integer", set<&A::integer_qdq, true>},
    {"qdq=literal", set<&A::integer_qdq, false>},
});

std::string_view switch_of(std::string_view spelling) { return spelling.substr(0, spelling.find('=')); }

std::string_view trimmed(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of(' '), word.size()));
  return word.substr(0, word.find_last_not_of(' ') + 1);
}

// A switch with no value is turned on.
const Setting& find_setting(std::string_view spelling) {
  std::vector<std::string> values;
  std::vector<std::string> switches;
  for (const Setting& setting : kSettings) {
    if (setting.spelling == spelling || setting.spelling == text("{}=on", spelling)) return setting;
    const std::string_view name = switch_of(setting.spelling);
    if (name == switch_of(spelling)) values.emplace_back(setting.spelling);
    if (switches.empty() || switches.back() != name) switches.emplace_back(name);
  }
  usage_error("the arithmetic \"{}\" is unknown, expected one of: {}", spelling, values.empty() ? switches : values);
}

}  // namespace

std::vector<std::string> arithmetic_settings() {
  std::vector<std::string> spellings;
  spellings.reserve(kSettings.size());
  for (const Setting& setting : kSettings) spellings.emplace_back(setting.spelling);
  return spellings;
}

ArithmeticRules::ArithmeticRules(std::string_view list) {
  while (!list.empty()) {
    const std::size_t comma = std::min(list.find(','), list.size());
    const std::string_view entry = trimmed(list.substr(0, comma));
    list.remove_prefix(std::min(comma + 1, list.size()));
    if (entry.empty()) continue;
    const std::size_t at = entry.find('@');
    const std::string_view target = at == std::string_view::npos ? "" : entry.substr(at + 1);
    if (at != std::string_view::npos && target.empty()) {
      usage_error("the arithmetic \"{}\" names no operation, expected a type or an index after the @", entry);
    }
    rules_.push_back({find_setting(entry.substr(0, at)).apply, std::string(target)});
  }
}

Arithmetic ArithmeticRules::at(const OperationInfo& operation) const {
  Arithmetic arithmetic;
  for (const Rule& rule : rules_) {
    if (rule.target.empty() || rule.target == operation.type || rule.target == std::to_string(operation.index)) {
      rule.apply(arithmetic);
    }
  }
  return arithmetic;
}

std::vector<std::string> ArithmeticRules::targets() const {
  std::vector<std::string> named;
  for (const Rule& rule : rules_) {
    if (!rule.target.empty()) named.push_back(rule.target);
  }
  return named;
}

}  // namespace qref
