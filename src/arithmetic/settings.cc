#include "arithmetic/settings.h"

#include <algorithm>
#include <charconv>

#include "arithmetic/curve_table.h"
#include "arithmetic/inclusion.h"
#include "tensor/error.h"
#include "tensor/words.h"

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
      {"block-cast", {{block_cast}}},
      {"int8", {.types = {int8}}},
      {"uint8", {.types = {uint8}}},
      {"int16", {.types = {int16}}},
      {"uint16", {.types = {uint16}}},
      {"wide", {.wide_sum = true}},
      {"delegated", {.delegated = true}},
      {"per-tensor", {.per_tensor = true}},
      {"requantizer", {.by_requantizer = true}},
  };
  return words;
}

std::string_view switch_of(std::string_view spelling) { return spelling.substr(0, spelling.find('=')); }

std::string_view trimmed(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of(' '), word.size()));
  return word.substr(0, word.find_last_not_of(' ') + 1);
}

/// A spelling around the first number in its value.
struct AroundNumber {
  explicit AroundNumber(std::string_view spelling) {
    constexpr std::string_view kDigits = "0123456789";
    const std::size_t first = std::min(spelling.find_first_of(kDigits, spelling.find('=')), spelling.size());
    const std::size_t end = std::min(spelling.find_first_not_of(kDigits, first), spelling.size());
    before = spelling.substr(0, first);
    digits = spelling.substr(first, end - first);
    after = spelling.substr(end);
  }

  std::string_view before;
  std::string_view digits;
  std::string_view after;
};

// The choices of `setting`, if `spelling` is one of its own.
std::optional<Choices> match(const Setting& setting, std::string_view spelling) {
  if (setting.number == nullptr) return setting.spelling == spelling ? std::optional(setting.choices) : std::nullopt;
  const AroundNumber usual(setting.spelling);
  const AroundNumber given(spelling);
  int number = 0;
  std::from_chars(given.digits.data(), given.digits.data() + given.digits.size(), number);
  if (given.before != usual.before || given.after != usual.after || number < setting.least || number > setting.most)
    return std::nullopt;
  Choices choices = setting.choices;
  choices.*setting.number = number;
  return choices;
}

// A switch with no value is turned on.
Choices find_choices(const EntryParts& entry) {
  if (entry.name == "table") return {.tables = {std::make_shared<const CurveTable>(parse_table(entry.value))}};
  const std::string spelling = text("{}={}", entry.name, entry.value.empty() ? "on" : entry.value);
  for (const Setting& setting : arithmetic_settings()) {
    if (std::optional<Choices> choices = match(setting, spelling)) return *std::move(choices);
  }
  std::vector<std::string> allowed = values_of(entry.name);
  for (std::string& value : allowed) value = text("{}={}", entry.name, value);
  if (allowed.empty()) {
    for (const Preset& preset : arithmetic_presets()) allowed.emplace_back(preset.name);
    std::ranges::copy(switch_names(), std::back_inserter(allowed));
  }
  usage_error("the arithmetic \"{}\" is unknown, expected one of: {}", entry.value.empty() ? entry.name : spelling,
              allowed);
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
  sites.by_requantizer = sites.by_requantizer || found->sites.by_requantizer;
}

// The words before a preset would widen its entries' own, so it takes none.
void add_rules(Description& description, std::string_view entry) {
  const EntryParts parts = split_entry(entry);
  if (parts.operation.empty() && entry.find('@') != std::string_view::npos)
    usage_error("the arithmetic \"{}\" names no operation, expected a type or an index after the @", entry);
  const std::span<const Preset> presets = arithmetic_presets();
  const auto preset = std::ranges::find(presets, entry.substr(0, entry.find('@')), &Preset::name);
  for (const std::string_view spelling : preset == presets.end() ? std::vector{entry} : preset->entries) {
    const EntryParts setting = split_entry(spelling);
    Rule& rule = description.rules.emplace_back();
    for (const std::string_view word : split_words(setting.sites, '.')) narrow_by_word(rule.sites, word);
    rule.choices = find_choices(setting);
    rule.operation = parts.operation;
    rule.operation_may_be_absent = parts.operation_may_be_absent;
    rule.entry = static_cast<int>(description.entries.size());
  }
}

void add_entry(Description& description, std::string_view entry) {
  add_rules(description, entry);
  const auto& tables = description.rules.back().choices.tables;
  description.entries.push_back(tables.empty() ? std::string(entry) : "table=" + heading_of(*tables[0]));
}

}  // namespace

EntryParts split_entry(std::string_view entry) {
  const auto cut_at = [&entry](char mark) {
    const std::size_t at = std::min(entry.find(mark), entry.size());
    const std::string_view rest = entry.substr(std::min(at + 1, entry.size()));
    entry = entry.substr(0, at);
    return rest;
  };
  EntryParts parts;
  parts.operation = cut_at('@');
  parts.operation_may_be_absent = parts.operation.ends_with('?');
  if (parts.operation_may_be_absent) parts.operation.remove_suffix(1);
  parts.value = cut_at('=');
  const bool is_preset = std::ranges::count(arithmetic_presets(), entry, &Preset::name) > 0;
  const std::size_t dot = is_preset ? std::string_view::npos : entry.rfind('.');
  if (dot != std::string_view::npos) parts.sites = entry.substr(0, dot);
  parts.name = entry.substr(dot + 1);
  return parts;
}

std::vector<std::string_view> entries_in(std::string_view list) {
  std::vector<std::string_view> entries = split_words(list, ',');
  std::ranges::transform(entries, entries.begin(), trimmed);
  std::erase(entries, "");
  return entries;
}

Description parse_arithmetic(std::string_view list) {
  Description description;
  for (const std::string_view entry : entries_in(list)) add_entry(description, entry);
  return description;
}

Description arithmetic_of(const RunOptions& options) {
  Description description;
  const std::vector<std::string_view> of_file = entries_in(options.arithmetic_file.list);
  const auto is_table = [](std::string_view entry) { return split_entry(entry).name == "table"; };
  for (const std::string_view entry : of_file) {
    if (!is_table(entry)) add_rules(description, entry);
  }
  if (!description.rules.empty()) description.entries.push_back(options.arithmetic_file.path);
  for (const std::string_view entry : of_file) {
    if (is_table(entry)) add_entry(description, entry);
  }
  for (const std::string_view entry : entries_in(options.arithmetic)) add_entry(description, entry);
  return description;
}

std::string arithmetic_list(const RunOptions& options) {
  return joined(options.arithmetic_file.list, options.arithmetic);
}

std::string joined(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + "," + second;
}

std::string limited_to(std::string_view sites, std::string_view list, std::string_view operation) {
  std::string limited;
  for (const std::string_view entry : entries_in(list)) {
    limited += text("{}{}{}{}{}{}", limited.empty() ? "" : ",", sites, sites.empty() ? "" : ".", entry,
                    operation.empty() ? "" : "@", operation);
  }
  return limited;
}

std::string spelling_of(const Choices& choices) {
  const std::span<const Setting> settings = arithmetic_settings();
  static const std::vector<std::uint64_t> made_by_setting = [&] {
    std::vector<std::uint64_t> all;
    for (const Setting& setting : settings)
      all.push_back(setting.number == nullptr ? choices_made(setting.choices) : 0);
    return all;
  }();
  const std::uint64_t made = choices_made(choices);
  std::string list;
  for (std::size_t k = 0; k < settings.size(); ++k) {
    if ((made_by_setting[k] & ~made) != 0) continue;
    const Setting& setting = settings[k];
    const int number = setting.number == nullptr ? 0 : (choices.*setting.number).value_or(-1);
    if (number < setting.least) continue;
    if (setting.number == nullptr && !includes(choices, setting.choices)) continue;
    if (setting.choices.multiplier_cut && setting.choices.multiplier_cut != choices.multiplier_cut) continue;
    if (!list.empty()) list += ',';
    if (setting.number == nullptr) {
      list += setting.spelling;
    } else {
      const AroundNumber usual(setting.spelling);
      list += text("{}{}{}", usual.before, number, usual.after);
    }
  }
  return list;
}

bool contradict(const Choices& a, const Choices& b) {
  Choices b_over_a = a;
  b_over_a.overlay(b);
  Choices a_over_b = b;
  a_over_b.overlay(a);
  return b_over_a != a_over_b;
}

std::vector<std::string> values_of(std::string_view name) {
  std::vector<std::string> values;
  for (const Setting& setting : arithmetic_settings()) {
    if (switch_of(setting.spelling) != name) continue;
    const AroundNumber usual(setting.spelling);
    const std::string spelling = setting.number == nullptr ? setting.spelling
                                                           : text("{}N{} (N from {} to {})", usual.before, usual.after,
                                                                  setting.least, setting.most);
    values.push_back(spelling.substr(name.size() + 1));
  }
  return values;
}

std::vector<std::string> switch_names() {
  std::vector<std::string> names;
  for (const Setting& setting : arithmetic_settings()) {
    const std::string_view name = switch_of(setting.spelling);
    if (names.empty() || names.back() != name) names.emplace_back(name);
  }
  return names;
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
