#include "verify/report/wording.h"

#include <algorithm>

#include "tensor/error.h"

namespace qref {

State state_of(const OperationDiff& row) {
  const auto any = [&](auto holds) { return std::ranges::any_of(row.tensors, holds); };
  if (any([](const TensorDiff& t) { return !t.own.passed && !t.is_float_noise; }))
    return row.is_isolated ? State::own : State::shared;
  if (any([](const TensorDiff& t) { return t.is_float_noise; })) return State::noise;
  if (any([](const TensorDiff& t) { return !t.total.passed; })) return State::inherited;
  return row.tensors.empty() ? State::not_given : State::agrees;
}

bool is_float_noise(const Finding& finding) {
  return !finding.diagnoses.empty() && finding.diagnoses[0].kind == "float-noise";
}

const char* role_of(const Finding& finding) {
  if (is_float_noise(finding)) return "differs by float noise";
  return finding.suspects.size() > 1 ? "gives the first wrong tensor" : "is the first at fault";
}

std::vector<std::string> drift_lines(const std::vector<Drift>& drift) {
  constexpr std::size_t kMostListed = 8;
  std::vector<std::string> lines;
  std::vector<std::string> same;
  std::vector<std::string> not_given;
  std::vector<std::string> more;
  for (const Drift& output : drift) {
    if (!output.is_given) not_given.push_back(output.name);
    if (output.different == 0) {
      if (output.is_given) same.push_back(output.name);
    } else if (lines.size() == kMostListed) {
      more.push_back(output.name);
    } else {
      lines.push_back(text("Output {} {} by up to {:.3g}, where its largest value is {:.3g}; {} of {} elements differ.",
                           output.name, output.is_given ? "has drifted" : "would drift", output.largest_error,
                           output.largest_value, output.different, output.elements));
    }
  }
  if (!more.empty()) lines.push_back(text("These outputs drift too: {}.", abridged(more, kMostListed)));
  if (!same.empty())
    lines.push_back(text("Outputs with no drift, equal in every bit: {}.", abridged(same, kMostListed)));
  if (!not_given.empty())
    lines.push_back(
        text("Outputs that the device did not give, so were not compared: {}.", abridged(not_given, kMostListed)));
  return lines;
}

}  // namespace qref
