#include "verify/report/fit_summary.h"

#include <algorithm>

#include "arithmetic/curve_table.h"
#include "arithmetic/settings.h"
#include "tensor/error.h"

namespace qref {
namespace {

constexpr std::size_t kMostListed = 12;

std::string counted(std::int64_t count, const char* noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string line_for(const Unexplained& entry) {
  const std::string where = entry.operation.type.empty() ? "" : describe(entry.operation) + ", ";
  if (!entry.problem.empty()) return text("  {}\"{}\": {}", where, entry.tensor, entry.problem);
  return text("  {}\"{}\": {} of {} are off, by up to {:.6g}", where, entry.tensor, entry.wrong,
              counted(entry.elements, "element"), entry.largest_error);
}

// The list, a line for each run of entries that are for the same sites. A table is named, and not spelt out.
std::vector<std::string> lines_of(const std::string& list) {
  std::vector<std::string> lines;
  std::string scope = "?";
  for (const std::string_view entry : entries_in(list)) {
    const EntryParts parts = split_entry(entry);
    if (parts.name == "table") {
      const CurveTable table = parse_table(parts.value);
      lines.push_back(text("  the table {}, with {} of its own", heading_of(table),
                           text("{} {}", table.entries.size(), table.entries.size() == 1 ? "entry" : "entries")));
      scope = '?';
      continue;
    }
    const std::string own_scope = parts.operation.empty() ? std::string(parts.sites)
                                                          : text("operation {}{}{}", parts.operation,
                                                                 parts.sites.empty() ? "" : ", ", parts.sites);
    const std::string setting = parts.value.empty() ? std::string(parts.name) : text("{}={}", parts.name, parts.value);
    if (std::exchange(scope, own_scope) == own_scope) {
      lines.back() += ", " + setting;
    } else {
      lines.push_back(text("  {}{}{}", scope, scope.empty() ? "" : ": ", setting));
    }
  }
  return lines;
}

}  // namespace

std::vector<std::string> findings_of(const FitReport& report) {
  const std::string runs =
      report.device_runs == 0 ? "" : text(", {} of them from running the device", report.device_runs);
  const std::string data = text("{} of {}{}", counted(report.compared, "tensor"), counted(report.dumps, "dump"), runs);
  std::vector<std::string> lines;
  if (report.unexplained.empty()) {
    lines.push_back(text("This reproduces {} {}.", report.compared == 1 ? "the" : "all", data));
  } else {
    lines.push_back(text("Among the {}, no arithmetic explains these. qref diff shows how they are wrong:", data));
    for (std::size_t k = 0; k < std::min(report.unexplained.size(), kMostListed); ++k)
      lines.push_back(line_for(report.unexplained[k]));
    if (report.unexplained.size() > kMostListed)
      lines.push_back(text("  and {} more", report.unexplained.size() - kMostListed));
  }
  if (!report.open.empty()) lines.emplace_back("The data leaves these open, each with the other choices as they are:");
  for (const OpenChoice& choice : report.open) lines.push_back("  " + choice.text);
  if (!report.unmatched.empty())
    lines.push_back("These match no tensor, and were not compared: " + abridged(report.unmatched, kMostListed));
  for (const std::string& note : report.notes) lines.push_back("note: " + note);
  return lines;
}

std::string FitReport::summary() const {
  std::vector<std::string> lines = lines_of(arithmetic);
  lines.insert(lines.begin(),
               lines.empty() ? "The device's arithmetic is the format's own." : "The device's arithmetic:");
  std::ranges::copy(findings_of(*this), std::back_inserter(lines));
  std::string all;
  for (const std::string& line : lines) all.append(all.empty() ? "" : "\n").append(line);
  return all;
}

}  // namespace qref
