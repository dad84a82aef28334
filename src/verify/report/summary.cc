// A DiffReport as text.
#include <algorithm>

#include "qref/diff.h"
#include "tensor/error.h"

namespace qref {
namespace {

constexpr std::size_t kMostListed = 8;

std::string indented(const std::string& lines) {
  std::string out = "\n  ";
  for (const char c : lines) out += c == '\n' ? std::string("\n  ") : std::string(1, c);
  return out;
}

std::string brief(const OperationInfo& operation) { return text("{} ({})", operation.index, operation.type); }

std::string explanations(const Finding& finding) {
  const bool whole = !finding.explained_by.empty();
  const std::vector<std::string>& lists = whole ? finding.explained_by : finding.partly_explained_by;
  if (lists.empty()) return "\nNo arithmetic switch reproduces the device.";
  std::string out =
      !whole ? "\nThis tensor is reproduced as follows, but a later one is not, so there is a second fault:"
      : lists.size() == 1 ? "\nThe device is reproduced exactly by:"
                          : "\nEach of these reproduces the device; inputs from qref gen may tell them apart:";
  for (const std::string& list : lists) out += indented("--arithmetic " + list);
  return out;
}

std::string account_of(const Finding& finding, const std::string& model) {
  const Status where{Verdict::invalid,
                     finding.suspects.size() > 1 ? "gives the first wrong tensor" : "is the first at fault", model,
                     finding.operation.place, finding.operation};
  std::string out = where.message();
  out.erase(out.size() - where.reason.size() - 2, 1);  // The operation is the subject of this sentence.
  out += indented(text("{}: {}", finding.tensor, finding.comparison.report()));
  if (finding.suspects.size() > 1) {
    std::vector<std::string> suspects;
    for (const OperationInfo& suspect : finding.suspects) suspects.push_back(brief(suspect));
    out += text("\nThe device gave no tensor between operations {}, so the fault may be in any.",
                abridged(suspects, kMostListed));
  }
  if (!finding.working.empty()) out += "\nThe working for the first of them:";
  for (const std::string& line : finding.working) out += indented(line);
  for (const std::string& pattern : finding.patterns) out += "\nIt looks like " + pattern + ".";
  return out + explanations(finding);
}

}  // namespace

std::string DiffReport::summary() const {
  std::vector<std::string> at_fault;
  Dim inheriting = 0;
  for (const OperationDiff& row : operations) {
    const bool own = std::ranges::any_of(row.tensors, [](const TensorDiff& t) { return !t.own.passed; });
    if (own) at_fault.push_back(brief(row.operation));
    if (!own && std::ranges::any_of(row.tensors, [](const TensorDiff& t) { return !t.total.passed; })) ++inheriting;
  }
  const std::string count = text("{} tensor{} compared", compared, compared == 1 ? "" : "s");
  std::string out = first ? text("{}\n{}. Operations with errors of their own: {}. With inherited errors only: {}.",
                                 account_of(*first, model), count, abridged(at_fault, kMostListed), inheriting)
                          : count + ": the device agrees with the reference.";
  if (!unmatched.empty()) out += "\nThese match no tensor, and were not compared: " + abridged(unmatched, kMostListed);
  for (const std::string& note : notes) out += "\nNote: " + note;
  return out;
}

}  // namespace qref
