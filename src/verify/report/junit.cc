// Results as JUnit XML, which CI servers display.
#include <filesystem>
#include <map>

#include "qref/run_cases.h"
#include "tensor/boundary.h"
#include "tensor/error.h"
#include "verify/report/markup.h"

namespace qref {
namespace {

// The element that marks a test case, or "" for a pass.
std::string element_for(Outcome outcome, bool skip_unsupported) {
  if (outcome == Outcome::passed) return "";
  if (outcome == Outcome::failed) return "failure";
  return outcome == Outcome::unchecked || (outcome == Outcome::unsupported && skip_unsupported) ? "skipped" : "error";
}

std::string test_case(const CaseResult& result, const std::string& element) {
  const std::filesystem::path path(result.path);
  const std::string start = text(R"(    <testcase classname="{}" name="{}" time="{:.3f}")",
                                 escaped(path.has_parent_path() ? path.parent_path().string() : "."),
                                 escaped(path.filename().string()), result.seconds);
  if (element.empty()) return start + "/>\n";
  const std::string first_line = result.message.substr(0, result.message.find('\n'));
  return text("{0}>\n      <{1} message=\"{2}\">{3}</{1}>\n    </testcase>\n", start, element,
              escaped(text("{}: {}", to_string(result.outcome), first_line)), escaped(result.message));
}

}  // namespace

Result<std::string> to_junit(const std::vector<CaseResult>& results, bool skip_unsupported) noexcept {
  return guarded([&] {
    std::map<std::string, Dim> counts;
    double seconds = 0;
    std::string cases;
    for (const CaseResult& result : results) {
      const std::string element = element_for(result.outcome, skip_unsupported);
      ++counts[element];
      seconds += result.seconds;
      cases += test_case(result, element);
    }
    return text(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="qref" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                results.size(), counts["failure"], counts["error"], counts["skipped"], seconds, cases);
  });
}

}  // namespace qref
