// A DiffReport as text.
#include <algorithm>

#include "qref/diff.h"
#include "tensor/error.h"
#include "verify/report/wording.h"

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
  if (lists.empty() && is_float_noise(finding))
    return "\nThat is no fault of the device. --tolerance float-noise passes it.";
  if (lists.empty()) return "\nNo arithmetic switch reproduces the device.";
  std::string out =
      !whole ? "\nThis tensor is reproduced as follows, but another one is not, so there is a second cause:"
      : lists.size() == 1 ? "\nThe device is reproduced exactly by:"
                          : "\nEach of these reproduces the device; inputs from qref gen may tell them apart:";
  for (const std::string& list : lists) out += indented("--arithmetic " + list);
  return out;
}

std::string account_of(const Finding& finding, const std::string& model) {
  const Status where{Verdict::invalid, role_of(finding), model, finding.operation.place, finding.operation};
  std::string out = where.message();
  out.erase(out.size() - where.reason.size() - 2, 1);  // The operation is the subject of this sentence.
  out += indented(text("{}: {}", finding.tensor, finding.comparison.report()));
  if (finding.suspects.size() > 1 && !is_float_noise(finding)) {
    std::vector<std::string> suspects;
    for (const OperationInfo& suspect : finding.suspects) suspects.push_back(brief(suspect));
    out += text("\nThe device gave no tensor between operations {}, so the fault may be in any.",
                abridged(suspects, kMostListed));
  }
  if (!finding.working.empty()) out += "\nThe working for the first of them:";
  for (const std::string& line : finding.working) out += indented(line);
  for (const Diagnosis& diagnosis : finding.diagnoses) out += "\nIt is " + diagnosis.text + ".";
  for (const std::string& pattern : finding.patterns) out += "\nIt looks like " + pattern + ".";
  return out + explanations(finding);
}

// Which operations have which kind of error.
std::string tally(const std::vector<OperationDiff>& operations) {
  std::vector<std::string> own;
  std::vector<std::string> shared;
  std::vector<std::string> noisy;
  Dim inheriting = 0;
  for (const OperationDiff& row : operations) {
    const State state = state_of(row);
    if (state == State::own) own.push_back(brief(row.operation));
    if (state == State::shared) shared.push_back(brief(row.operation));
    if (state == State::noise) noisy.push_back(brief(row.operation));
    inheriting += state == State::inherited ? 1 : 0;
  }
  const auto sentence = [](const char* lead, const std::vector<std::string>& list) {
    return list.empty() ? "" : text(" {}: {}.", lead, abridged(list, kMostListed));
  };
  return sentence("Operations with errors of their own", own) +
         sentence("Wrong results of several operations, the last being", shared) +
         sentence("With float noise only", noisy) + text(" With inherited errors only: {}.", inheriting);
}

}  // namespace

std::string DiffReport::summary() const {
  std::string out = text("{} tensor{} compared", compared, compared == 1 ? "" : "s");
  if (first) {
    out = text("{}\n{}.{}", account_of(*first, model), out, tally(operations));
  } else {
    out += ": the device agrees with the reference.";
    for (const std::string& line : drift_lines(drift)) out += "\n" + line;
  }
  if (!unmatched.empty()) out += "\nThese match no tensor, and were not compared: " + abridged(unmatched, kMostListed);
  for (const std::string& note : notes) out += "\nNote: " + note;
  return out;
}

}  // namespace qref
