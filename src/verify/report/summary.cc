// A DiffReport as text.
#include <algorithm>
#include <span>

#include "qref/diff.h"
#include "tensor/error.h"
#include "verify/diff/severity.h"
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

std::string account_of(const DiffReport& report) {
  const Finding& finding = *report.first;
  const OperationInfo& subject = subject_of(finding);
  const Status where{Verdict::invalid, role_of(report), report.model, subject.place, subject};
  std::string out = where.message();
  out.erase(out.size() - where.reason.size() - 2, 1);  // The operation is the subject of this sentence.
  out += indented(text("{}: {}", finding.tensor, finding.comparison.report()));
  for (const Fault& fault : report.faults) {
    for (const FaultyLayer& layer : fault.layers) {
      if (layer.tensor == finding.tensor && layer.largest_error == kUnboundedError)
        out += indented("  The largest error and the bias leave out NaNs and infinities.");
    }
  }
  if (has_rivals(finding)) {
    std::vector<std::string> suspects;
    for (const OperationInfo& suspect : finding.suspects) suspects.push_back(brief(suspect));
    out += text("\nThe device gave no tensor between operations {}, so the fault may be in any.",
                abridged(suspects, kMostListed));
  }
  for (const Diagnosis& diagnosis : finding.diagnoses) out += text("\nDiagnosis: {}.", diagnosis.text);
  for (const std::string& pattern : finding.patterns) out += "\nIt looks like " + pattern + ".";
  if (!finding.working.empty()) out += "\nThe working for the first wrong element:";
  for (const std::string& line : finding.working) out += indented(line);
  const auto [sentence, lists] = explanation_of(finding);
  if (!sentence.empty()) out += "\n" + sentence;
  for (const std::string& list : std::span(lists).first(std::min(lists.size(), kMostListed)))
    out += indented("--arithmetic " + list);
  if (lists.size() > kMostListed)
    out += indented(text("and {} more, which --json and --html list", lists.size() - kMostListed));
  return out;
}

std::string lines_for(const Fault& fault, bool has_others) {
  constexpr std::size_t kMostLayers = 3;
  std::string out = text("\n  {}", fault.text);
  if (fault.layers.size() > 1) out += text(", in {} layers", fault.layers.size());
  if (fault.output_share && has_others) out += text(": {} of the outputs' error", percentage(*fault.output_share));
  std::vector<FaultyLayer> worst = fault.layers;
  std::ranges::stable_sort(worst, std::greater(),
                           [](const FaultyLayer& layer) { return std::pair(layer.largest_error, layer.wrong); });
  for (const FaultyLayer& layer : std::span(worst).first(std::min(worst.size(), kMostLayers))) {
    out += text("\n    {}{}: {}", describe(layer.operation), layer.is_isolated ? "" : " or one before it",
                extent_of(layer));
    const bool says_more = !layer.diagnoses.empty() && !layer.diagnoses[0].region.empty() && fault.kind != "padding";
    if (says_more) out += "; " + layer.diagnoses[0].text;
  }
  return worst.size() > kMostLayers ? out + text("\n    and {} more", worst.size() - kMostLayers) : out;
}

// Empty if the finding has said it all.
std::string ranking(const std::vector<Fault>& faults) {
  if (faults.empty() || (faults.size() == 1 && faults[0].layers.size() == 1)) return "";
  std::string out = faults.size() == 1 ? "\nAll wrong layers show the same:"
                                       : "\nThis fault and the others, with what each alone does to the outputs:";
  for (const Fault& fault : std::span(faults).first(std::min(faults.size(), kMostListed)))
    out += lines_for(fault, faults.size() > 1);
  return faults.size() > kMostListed
             ? out + text("\n  and {} more, which --json and --html list", faults.size() - kMostListed)
             : out;
}

std::string tally(const DiffReport& report) {
  const std::vector<LayerRows> layers = layers_of(report);
  const auto count = [&](State state) { return std::ranges::count(layers, state, &LayerRows::state); };
  std::vector<std::string> counts;
  for (const auto& [state, words] :
       {std::pair(State::own, "errors of their own"), std::pair(State::shared, "errors that may be an earlier one's"),
        std::pair(State::noise, "float noise only")}) {
    if (count(state) > 0) counts.push_back(text("with {}: {}", words, count(state)));
  }
  return text(" Layers {}, with inherited errors only: {}.", counts, count(State::inherited));
}

}  // namespace

std::string DiffReport::summary() const {
  std::string out = text("{} tensor{} compared", compared, compared == 1 ? "" : "s");
  if (first) {
    out = text("{}{}\n{}.{}", account_of(*this), ranking(faults), out, tally(*this));
  } else {
    out += ": the device agrees with the reference.";
    for (const std::string& line : drift_lines(drift)) out += "\n" + line;
  }
  if (!unmatched.empty()) out += "\nThese match no tensor, and were not compared: " + abridged(unmatched, kMostListed);
  for (const std::string& note : notes) out += "\nNote: " + note;
  return out;
}

}  // namespace qref
