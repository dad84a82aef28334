#include "arithmetic/settings.h"

#include <algorithm>

#include "tensor/error.h"

namespace qref {
namespace {

using enum SiteKind;

/// The words that may stand before a switch, each with a dot, to limit it to some sites.
struct SiteWord {
  std::string_view word;
  SiteFilter sites;
};

const std::vector<SiteWord>& site_words() {
  using enum ElementType;
  static const std::vector<SiteWord> words{
      {"convolution", {{convolution}}},
      {"fully-connected", {{fully_connected}}},
      {"matrix-product", {{matrix_product}}},
      {"add", {{add}}},
      {"multiply", {{multiply}}},
      {"activation", {{activation}}},
      {"saturating-curve", {{saturating_curve}}},
      {"curve", {{curve}}},
      {"softmax", {{softmax}}},
      {"normalization", {{normalization}}},
      {"average-pool", {{average_pool}}},
      {"mean", {{mean}}},
      {"resize", {{resize}}},
      {"rescale", {{rescale}}},
      {"quantize", {{quantize}}},
      {"recurrent", {{recurrent}}},
      {"int8", {.types = {int8}}},
      {"uint8", {.types = {uint8}}},
      {"int16", {.types = {int16}}},
      {"wide", {.wide_sum = true}},
      {"delegated", {.delegated = true}},
      {"per-tensor", {.per_tensor = true}},
  };
  return words;
}

std::vector<Setting> all_settings() {
  using ops::Accumulation;
  const auto lstm_quirk = [](std::string_view spelling, Quirk quirk, bool on) {
    return Setting{spelling, {.quirks = {{quirk, on}}}, {recurrent}};
  };
  const std::vector with_bounds{convolution, fully_connected, add, multiply, activation};
  return {
      {"rounding=single", {.scaling = Scaling::single_rounding}},
      {"rounding=double", {.scaling = Scaling::double_rounding}},
      {"rounding=float32", {.scaling = Scaling::float32}},
      {"rounding=binary64", {.scaling = Scaling::binary64}},
      {"rounding=down", {.rounding = Rounding::down}},
      {"rounding=toward-zero", {.rounding = Rounding::toward_zero}},
      {"ties=up", {.rounding = Rounding::half_up}},
      {"ties=down", {.rounding = Rounding::half_down}},
      {"ties=away", {.rounding = Rounding::half_away}},
      {"ties=toward-zero", {.rounding = Rounding::half_toward_zero}},
      {"ties=even", {.rounding = Rounding::half_even}},
      {"multiplier=float32", {.derivation = Derivation::float32}},
      {"multiplier=float32-product", {.derivation = Derivation::float32_product}},
      {"multiplier=binary64", {.derivation = Derivation::binary64}},
      {"multiplier=16-bit", {.multiplier_cut = Rounding::half_up}},
      {"multiplier=16-bit-truncated", {.multiplier_cut = Rounding::down}},
      {"multiplier=256ths", {.fraction_bits = 8}},
      {"zero-point=before", {.zero_first = true}},
      {"zero-point=after", {.zero_first = false}},
      {"accumulator=wrap", {.accumulation = Accumulation::wraps}},
      {"accumulator=saturate", {.accumulation = Accumulation::saturates}},
      {"accumulator=int16-pairs", {.accumulation = Accumulation::saturates_pairs}},
      {"add=headroom", {.addition = Addition::headroom}, {add}},
      {"add=one-shift", {.addition = Addition::one_shift}, {add}},
      {"bilinear=float32", {.blend = Blend::float32}, {resize}},
      {"bilinear=10-bit", {.blend = Blend::ten_bits}, {resize}},
      {"bilinear=11-bit", {.blend = Blend::eleven_bits}, {resize}},
      {"bound-rounded-to-even=on", {.quirks = {{Quirk::bound_rounded_to_even, true}}}, with_bounds},
      {"bound-rounded-to-even=off", {.quirks = {{Quirk::bound_rounded_to_even, false}}}, with_bounds},
      {"reciprocal-scale=on", {.quirks = {{Quirk::reciprocal_scale, true}}}, {quantize}},
      {"reciprocal-scale=off", {.quirks = {{Quirk::reciprocal_scale, false}}}, {quantize}},
      {"stored-sums-scaled=on", {.quirks = {{Quirk::stored_sums_scaled, true}}}, {mean}},
      {"stored-sums-scaled=off", {.quirks = {{Quirk::stored_sums_scaled, false}}}, {mean}},
      {"qdq=integer", {.integer_qdq = true}},
      {"qdq=literal", {.integer_qdq = false}},
      lstm_quirk("gate-scale-misread=on", Quirk::gate_scale_misread, true),
      lstm_quirk("gate-scale-misread=off", Quirk::gate_scale_misread, false),
      lstm_quirk("bias-ignored=on", Quirk::bias_ignored, true),
      lstm_quirk("bias-ignored=off", Quirk::bias_ignored, false),
      lstm_quirk("peephole-stride=on", Quirk::peephole_stride, true),
      lstm_quirk("peephole-stride=off", Quirk::peephole_stride, false),
      lstm_quirk("hidden-zero-point-subtracted=on", Quirk::hidden_zero_point_subtracted, true),
      lstm_quirk("hidden-zero-point-subtracted=off", Quirk::hidden_zero_point_subtracted, false),
      lstm_quirk("projected-zero-point-subtracted=on", Quirk::projected_zero_point_subtracted, true),
      lstm_quirk("projected-zero-point-subtracted=off", Quirk::projected_zero_point_subtracted, false),
      lstm_quirk("projection-clip-scale=on", Quirk::projection_clip_scale, true),
      lstm_quirk("projection-clip-scale=off", Quirk::projection_clip_scale, false),
      lstm_quirk("projection-clip-around-zero=on", Quirk::projection_clip_around_zero, true),
      lstm_quirk("projection-clip-around-zero=off", Quirk::projection_clip_around_zero, false),
      lstm_quirk("tiny-clip-ignored=on", Quirk::tiny_clip_ignored, true),
      lstm_quirk("tiny-clip-ignored=off", Quirk::tiny_clip_ignored, false),
      lstm_quirk("variance-guard=on", Quirk::variance_guard, true),
      lstm_quirk("variance-guard=off", Quirk::variance_guard, false),
      lstm_quirk("table-lstm=on", Quirk::table_lstm, true),
      lstm_quirk("table-lstm=off", Quirk::table_lstm, false),
      {"fixed-point-sigmoids=on", {.quirks = {{Quirk::fixed_point_sigmoids, true}}}, {saturating_curve}},
      {"fixed-point-sigmoids=off", {.quirks = {{Quirk::fixed_point_sigmoids, false}}}, {saturating_curve}},
      {"rsqrt-by-iteration=on", {.quirks = {{Quirk::rsqrt_by_iteration, true}}}, {curve}},
      {"rsqrt-by-iteration=off", {.quirks = {{Quirk::rsqrt_by_iteration, false}}}, {curve}},
      {"float32-softmax-tables=on", {.quirks = {{Quirk::float32_softmax_tables, true}}}, {softmax}},
      {"float32-softmax-tables=off", {.quirks = {{Quirk::float32_softmax_tables, false}}}, {softmax}},
      {"float-softmax=on", {.quirks = {{Quirk::float_softmax, true}}}, {softmax}},
      {"float-softmax=off", {.quirks = {{Quirk::float_softmax, false}}}, {softmax}},
      {"relu6-unscaled=on", {.quirks = {{Quirk::relu6_unscaled, true}}}, {activation}},
      {"relu6-unscaled=off", {.quirks = {{Quirk::relu6_unscaled, false}}}, {activation}},
      {"signed-slope-multiplier=on", {.quirks = {{Quirk::signed_slope_multiplier, true}}}, {activation}},
      {"signed-slope-multiplier=off", {.quirks = {{Quirk::signed_slope_multiplier, false}}}, {activation}},
      {"slopes-in-256ths=on", {.quirks = {{Quirk::slopes_in_256ths, true}}}, {activation}},
      {"slopes-in-256ths=off", {.quirks = {{Quirk::slopes_in_256ths, false}}}, {activation}},
      {"logistic-rounded-once=on", {.quirks = {{Quirk::logistic_rounded_once, true}}}, {saturating_curve}},
      {"logistic-rounded-once=off", {.quirks = {{Quirk::logistic_rounded_once, false}}}, {saturating_curve}},
  };
}

std::vector<Preset> all_presets() {
  std::vector<Preset> presets{
      {"android-cpu",
       {"gate-scale-misread=on", "bias-ignored=on", "peephole-stride=on", "hidden-zero-point-subtracted=on",
        "projection-clip-scale=on", "tiny-clip-ignored=on"}},
      {"tflite-micro",
       {
           "fully-connected.rounding=double",
           "fully-connected.wide.rounding=single",
           "fully-connected.wide.multiplier=16-bit",
           "add.int16.add=headroom",
           "table-lstm=on",
           "int8.fixed-point-sigmoids=on",
           "rsqrt-by-iteration=on",
           "float32-softmax-tables=on",
           "int8.int16.relu6-unscaled=on",
       }},
      {"litert-2.2",
       {
           "convolution.uint8.multiplier=float32-product",
           "matrix-product.multiplier=float32-product",
           "multiply.activation.multiplier=float32",
           "curve.softmax.multiplier=float32-product",
       }},
      {"litert-1.2",
       {
           "convolution.uint8.multiplier=float32-product",
           "matrix-product.multiplier=float32-product",
           "multiply.activation.multiplier=float32",
           "curve.softmax.multiplier=float32-product",
           "signed-slope-multiplier=on",
           "fully-connected.per-tensor.multiplier=float32-product",
           "fully-connected.rounding=double",
           "fully-connected.wide.rounding=single",
           "fully-connected.wide.multiplier=16-bit",
       }},
      {"xnnpack",
       {
           "delegated.convolution.fully-connected.matrix-product.multiply.mean.rounding=float32",
           "delegated.convolution.fully-connected.matrix-product.multiply.rescale.multiplier=float32",
           "delegated.mean.zero-point=before",
           "delegated.stored-sums-scaled=on",
           "delegated.add=one-shift",
           "delegated.bound-rounded-to-even=on",
           "delegated.reciprocal-scale=on",
           "delegated.quantize.ties=even",
           "delegated.rescale.rounding=single",
           "delegated.rescale.multiplier=256ths",
           "delegated.bilinear=11-bit",
           "delegated.saturating-curve.ties=even",
           "delegated.saturating-curve.zero-point=before",
           "delegated.slopes-in-256ths=on",
           "delegated.logistic-rounded-once=on",
       }},
  };
  // LiteRT's default interpreter is XNNPACK, which is the last above, and its own optimized kernels for the rest.
  Preset litert_default{"litert-default", presets.back().entries};
  litert_default.entries.emplace_back("float-softmax=on");
  presets.push_back(litert_default);
  return presets;
}

std::string_view switch_of(std::string_view spelling) { return spelling.substr(0, spelling.find('=')); }

std::string_view trimmed(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of(' '), word.size()));
  return word.substr(0, word.find_last_not_of(' ') + 1);
}

// A switch with no value is turned on.
const Setting& find_setting(std::string_view spelling) {
  const std::string turned_on = text("{}=on", spelling);
  for (const Setting& setting : arithmetic_settings()) {
    if (setting.spelling == spelling || setting.spelling == turned_on) return setting;
  }
  std::vector<std::string> values;
  std::vector<std::string> names;
  for (const Preset& preset : arithmetic_presets()) names.emplace_back(preset.name);
  for (const Setting& setting : arithmetic_settings()) {
    const std::string_view name = switch_of(setting.spelling);
    if (name == switch_of(spelling)) values.emplace_back(setting.spelling);
    if (names.back() != name) names.emplace_back(name);
  }
  usage_error("the arithmetic \"{}\" is unknown, expected one of: {}", spelling, values.empty() ? names : values);
}

void narrow_by_word(SiteFilter& sites, std::string_view word) {
  const auto found = std::ranges::find(site_words(), word, &SiteWord::word);
  if (found == site_words().end()) {
    std::vector<std::string> words;
    for (const SiteWord& known : site_words()) words.emplace_back(known.word);
    usage_error("the arithmetic is limited to the sites \"{}\", expected one of: {}", word, words);
  }
  sites.kinds.insert(sites.kinds.end(), found->sites.kinds.begin(), found->sites.kinds.end());
  sites.types.insert(sites.types.end(), found->sites.types.begin(), found->sites.types.end());
  sites.wide_sum = sites.wide_sum || found->sites.wide_sum;
  sites.delegated = sites.delegated || found->sites.delegated;
  sites.per_tensor = sites.per_tensor || found->sites.per_tensor;
}

// Of [SITES.]SWITCH=VALUE.
Rule parse_rule(std::string_view spelling) {
  Rule rule;
  for (std::size_t dot = 0; (dot = switch_of(spelling).find('.')) != std::string_view::npos;) {
    narrow_by_word(rule.sites, spelling.substr(0, dot));
    spelling.remove_prefix(dot + 1);
  }
  rule.choices = find_setting(spelling).choices;
  return rule;
}

void add_entry(Description& description, std::string_view entry) {
  const std::size_t at = entry.find('@');
  const std::string_view operation = at == std::string_view::npos ? "" : entry.substr(at + 1);
  if (at != std::string_view::npos && operation.empty()) {
    usage_error("the arithmetic \"{}\" names no operation, expected a type or an index after the @", entry);
  }
  const std::string_view name = entry.substr(0, at);
  const std::span<const Preset> presets = arithmetic_presets();
  const auto preset = std::ranges::find(presets, name, &Preset::name);
  for (const std::string_view spelling : preset == presets.end() ? std::vector{name} : preset->entries) {
    Rule& rule = description.rules.emplace_back(parse_rule(spelling));
    rule.operation = operation;
    rule.entry = static_cast<int>(description.entries.size());
  }
  description.entries.emplace_back(entry);
}

}  // namespace

std::span<const Setting> arithmetic_settings() {
  static const std::vector<Setting> settings = all_settings();
  return settings;
}

std::span<const Preset> arithmetic_presets() {
  static const std::vector<Preset> presets = all_presets();
  return presets;
}

Description parse_arithmetic(std::string_view list) {
  Description description;
  while (!list.empty()) {
    const std::size_t comma = std::min(list.find(','), list.size());
    if (const std::string_view entry = trimmed(list.substr(0, comma)); !entry.empty()) add_entry(description, entry);
    list.remove_prefix(std::min(comma + 1, list.size()));
  }
  return description;
}

std::string spelling_of(const Choices& choices) {
  std::string list;
  for (const Setting& setting : arithmetic_settings()) {
    Choices with_setting = choices;
    with_setting.overlay(setting.choices);
    if (with_setting == choices) list.append(list.empty() ? "" : ",").append(setting.spelling);
  }
  return list;
}

std::string_view name_of(SiteKind kind) {
  for (const auto& [word, sites] : site_words()) {
    if (sites.kinds.size() == 1 && sites.kinds[0] == kind) return word;
  }
  internal_error("a kind of site has no name");
}

std::vector<std::string> notes_on_idle_entries(const Description& asked, const EntrySet& effective) {
  // An entry that is written twice is judged once.
  std::set<std::string_view> judged;
  for (const int entry : effective) judged.insert(asked.entries[entry]);
  std::vector<std::string> notes;
  for (const std::string& entry : asked.entries) {
    if (!judged.insert(entry).second) continue;
    notes.push_back(
        text("the arithmetic \"{}\" has no effect: no operation is computed differently because of it", entry));
  }
  return notes;
}

}  // namespace qref
