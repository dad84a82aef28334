#include <algorithm>

#include "api/arithmetic_file.h"
#include "api/json_file.h"
#include "arithmetic/settings.h"
#include "qref/arithmetic.h"
#include "tensor/boundary.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref {
namespace {

using Members = std::vector<std::string>;

std::string in_quotes(std::string_view word) {
  return Json(std::string(word)).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string one_or_list(const std::vector<std::string_view>& words) {
  Members all;
  for (const std::string_view word : words) all.push_back(in_quotes(word));
  return all.size() == 1 ? all[0] : text("[{}]", all);
}

std::string on_lines(const Members& members, const std::string& indent, char open, char close) {
  std::string lines(1, open);
  for (const std::string& member : members) lines += text("{}\n{}  {}", lines.size() > 1 ? "," : "", indent, member);
  return text("{}\n{}{}", lines, indent, close);
}

/// Consecutive entries that are for the same sites, and that do not override one another.
struct Section {
  std::string_view sites;
  std::string_view operation;
  std::vector<EntryParts> entries;
  Choices choices;

  Members members() const {
    Members all;
    for (const std::string& name : switch_names()) {
      std::vector<std::string_view> values;
      for (const EntryParts& entry : entries) {
        if (entry.name == name) values.push_back(entry.value.empty() ? "on" : entry.value);
      }
      if (!values.empty()) all.push_back(text("{}: {}", in_quotes(name), one_or_list(values)));
    }
    return all;
  }

  std::string as_exception() const {
    Members all;
    if (!sites.empty()) all.push_back("\"sites\": " + one_or_list(split_words(sites, '.')));
    if (!operation.empty()) all.push_back("\"operation\": " + in_quotes(operation));
    std::ranges::copy(members(), std::back_inserter(all));
    return text("{{{}}}", all);
  }
};

std::string text_of(const CurveTable::Side& side) {
  if (!side.scale) return in_quotes(printable(side.type));
  return text(R"({{"type": "{}", "scale": {}, "zero-point": {}}})", side.type, *side.scale, side.zero);
}

std::string text_of(const CurveTable& table) {
  constexpr std::size_t kEntriesOnLine = 8;
  Members lines;
  std::size_t count = 0;
  for (const auto& [input, output] : table.entries) {
    if (count++ % kEntriesOnLine == 0) lines.emplace_back();
    lines.back() += text(R"({}"{}": {})", lines.back().empty() ? "" : ", ", input, output);
  }
  return on_lines({"\"function\": " + in_quotes(table.function), "\"input\": " + text_of(table.input),
                   "\"output\": " + text_of(table.output), "\"entries\": " + on_lines(lines, "      ", '{', '}')},
                  "    ", '{', '}');
}

class FileWriter {
 public:
  void add(std::string_view entry) {
    const EntryParts parts = split_entry(entry);
    const std::span<const Preset> presets = arithmetic_presets();
    const auto preset = std::ranges::find(presets, parts.name, &Preset::name);
    for (const std::string_view spelling : preset == presets.end() ? std::vector{entry} : preset->entries)
      add_setting(spelling, parts.operation);
  }

  // The reader lays the sections over one another in this order: the top, the requantizer, the exceptions.
  std::string finish() const {
    Members top{text("\"version\": {}", kArithmeticFileVersion)};
    auto section = sections_.begin();
    const auto is_next = [&](std::string_view sites) {
      return section != sections_.end() && section->sites == sites && section->operation.empty();
    };
    if (is_next("")) std::ranges::copy((section++)->members(), std::back_inserter(top));
    if (is_next("requantizer")) top.push_back("\"requantizer\": " + on_lines((section++)->members(), "  ", '{', '}'));
    Members exceptions;
    for (; section != sections_.end(); ++section) exceptions.push_back(section->as_exception());
    if (!exceptions.empty()) top.push_back("\"exceptions\": " + on_lines(exceptions, "  ", '[', ']'));
    if (!tables_.empty()) top.push_back("\"tables\": " + on_lines(tables_, "  ", '[', ']'));
    return on_lines(top, "", '{', '}') + "\n";
  }

 private:
  void add_setting(std::string_view spelling, std::string_view operation) {
    const EntryParts parts = split_entry(spelling);
    const Choices choices = parse_arithmetic(spelling).rules.at(0).choices;
    if (!choices.tables.empty()) {
      if (!parts.sites.empty() || !operation.empty())
        usage_error("a table is limited to some sites or operations, but in a file it goes by its encodings alone");
      tables_.push_back(text_of(*choices.tables[0]));
      return;
    }
    if (sections_.empty() || sections_.back().sites != parts.sites || sections_.back().operation != operation ||
        contradict(sections_.back().choices, choices)) {
      sections_.push_back({parts.sites, operation});
    }
    sections_.back().entries.push_back(parts);
    sections_.back().choices.overlay(choices);
  }

  std::vector<Section> sections_;
  Members tables_;
};

}  // namespace

Result<std::string> describe_arithmetic(const std::string& list, const std::vector<std::string>& comments) noexcept {
  return guarded([&] {
    parse_arithmetic(list);
    std::string heading;
    for (std::string comment : comments) {
      std::ranges::replace_if(
          comment, [](unsigned char c) { return c < ' '; }, ' ');
      heading += comment.empty() ? "//\n" : text("// {}\n", comment);
    }
    FileWriter writer;
    for (const std::string_view entry : entries_in(list)) writer.add(entry);
    return heading + writer.finish();
  });
}

}  // namespace qref
