// A DiffReport as one page. Whatever comes from a model or a file's name passes through escaped().
#include <algorithm>
#include <array>

#include "qref/diff.h"
#include "tensor/boundary.h"
#include "tensor/error.h"
#include "verify/report/html_charts.h"
#include "verify/report/html_style.h"
#include "verify/report/markup.h"
#include "verify/report/wording.h"

namespace qref {
namespace {

constexpr std::size_t kMostNumberedCells = 84;
constexpr std::size_t kMostListed = 40;

struct Look {
  const char* style;
  const char* words;
};

// Indexed by State.
constexpr std::array<Look, 6> kLooks{{{"own", "own error"},
                                      {"own", "error here or before"},
                                      {"inherited", "float noise"},
                                      {"inherited", "inherited error"},
                                      {"agrees", "agrees"},
                                      {"absent", "not given"}}};

const Look& look_of(const OperationDiff& row) { return kLooks[static_cast<std::size_t>(state_of(row))]; }

std::string title_of(const OperationInfo& operation) {
  const std::string name = operation.name.empty() ? "" : text(" “{}”", operation.name);
  return escaped(text("{} ({}{})", operation.index, operation.type, name));
}

// One kind of error in a tensor. `style` is its CSS class.
std::string error_panel(const char* kind, const char* style, const Comparison& comparison, const Shape& shape,
                        const Dims& wrong) {
  if (comparison.problem.empty() && comparison.different == 0) return "";
  const std::string report = comparison.report();
  std::string out = text("<p>{}: {}.", kind, escaped(report.substr(0, report.find('\n'))));
  if (!comparison.first.empty()) {
    const auto& [coordinates, actual, expected] = comparison.first[0];
    out += text("<br>The first is {} at {}, expected {}.", escaped(actual), coordinates, escaped(expected));
  }
  return text(R"({}</p><div class="charts {}">{}{}</div>)", out, comparison.passed ? "agrees" : style,
              histogram_chart(comparison), error_maps(shape, wrong));
}

std::string tensor_panel(const TensorDiff& tensor) {
  const std::string own = error_panel("New error", "own", tensor.own, tensor.device.shape(), tensor.wrong);
  return text("<p><code>{}</code>, {}{}</p>{}{}", escaped(tensor.name), spec_of(tensor.device),
              own.empty() ? ", has no new error." : "", own,
              error_panel("Inherited", "inherited", tensor.inherited, tensor.expected.shape(), tensor.inherited_wrong));
}

std::string explanation(const Finding& finding) {
  const bool whole = !finding.explained_by.empty();
  const std::vector<std::string>& lists = whole ? finding.explained_by : finding.partly_explained_by;
  const char* lead = lists.empty() && is_float_noise(finding) ? "The device is not at fault."
                     : lists.empty()                          ? "No arithmetic switch reproduces the device."
                     : !whole ? "This tensor is reproduced as follows, but another one is not:"
                     : lists.size() == 1
                         ? "The device is reproduced exactly by:"
                         : "Each of these reproduces the device, so these inputs cannot tell them apart:";
  std::string out = text("<h3>Explanation</h3><p>{}</p>", lead);
  for (const std::string& list : lists) out += text("<pre>--arithmetic {}</pre>", escaped(list));
  for (const Diagnosis& diagnosis : finding.diagnoses) out += text("<p>It is {}.</p>", escaped(diagnosis.text));
  for (const std::string& pattern : finding.patterns) out += text("<p>It looks like {}.</p>", escaped(pattern));
  if (finding.working.empty()) return out;
  out += "<h3>The working for the first wrong element</h3><pre>";
  for (const std::string& line : finding.working) out += escaped(line) + "\n";
  return out + "</pre>";
}

std::string verdict(const DiffReport& report) {
  if (!report.first) {
    std::string out = R"(<section class="agrees"><h2>The device agrees with the reference</h2>)";
    for (const std::string& line : drift_lines(report.drift)) out += text("<p>{}</p>", escaped(line));
    return out + "</section>";
  }
  const Finding& finding = *report.first;
  const int line = finding.operation.place.line;
  std::string out = text(R"(<section class="own"><h2>Operation {}{} {}</h2>)", title_of(finding.operation),
                         line > 0 ? text(", on line {},", line) : "", role_of(finding));
  if (finding.suspects.size() > 1 && !is_float_noise(finding)) {
    std::vector<std::string> suspects(finding.suspects.size());
    std::ranges::transform(finding.suspects, suspects.begin(), title_of);
    out += text("<p>The device gave no tensor between operations {}, so the fault may be in any.</p>",
                abridged(suspects, kMostListed));
  }
  for (const OperationDiff& row : report.operations) {
    for (const TensorDiff& tensor : row.tensors) {
      if (tensor.name == finding.tensor) out += tensor_panel(tensor);
    }
  }
  return out + explanation(finding) + "</section>";
}

std::string overview(const std::vector<OperationDiff>& rows) {
  std::string out = text(R"(<nav class="{}">)", rows.size() > kMostNumberedCells ? "many" : "few");
  for (const OperationDiff& row : rows) {
    const auto& [style, words] = look_of(row);
    out += text(R"(<a class="{0}" href="#op{1}" title="{2}: {3}">{1}</a>)", style, row.operation.index,
                title_of(row.operation), words);
  }
  out += R"(</nav><div class="legend">)";
  for (const Look& look : kLooks) {
    const auto count = std::ranges::count_if(rows, [&](const OperationDiff& row) { return &look_of(row) == &look; });
    if (count > 0) out += text(R"(<span class="{}">{}: {}</span>)", look.style, look.words, count);
  }
  return out + "</div>";
}

// "12 of 400", over all that the device gave of the operation.
std::string wrong_count(const OperationDiff& row, Comparison TensorDiff::*which) {
  Dim wrong = 0;
  Dim elements = 0;
  for (const TensorDiff& tensor : row.tensors) {
    wrong += (tensor.*which).mismatches;
    elements += tensor.device.size();
  }
  return wrong == 0 ? "" : text("{} of {}", wrong, elements);
}

std::string operation_row(const OperationDiff& row) {
  const OperationInfo& operation = row.operation;
  const auto& [style, words] = look_of(row);
  const std::string& name = operation.name.empty() && !row.tensors.empty() ? row.tensors.back().name : operation.name;
  const std::string cells = text(
      R"(<span>{}</span><span>{}</span><code>{}</code><span>{}</span><span>{}</span><span class="state">{}</span>)",
      operation.index, escaped(operation.type), escaped(name), wrong_count(row, &TensorDiff::own),
      wrong_count(row, &TensorDiff::inherited), words);
  if (row.tensors.empty()) return text("<div class=\"row {}\" id=\"op{}\">{}</div>\n", style, operation.index, cells);
  std::string panels;
  for (const TensorDiff& tensor : row.tensors) panels += tensor_panel(tensor);
  return text(R"(<details><summary class="row {}">{}</summary><div class="tensors" id="op{}">{}</div></details>)"
              "\n",
              style, cells, operation.index, panels);
}

std::string operation_table(const std::vector<OperationDiff>& rows) {
  std::string out =
      R"(<section class="operations"><div class="row heading"><span>#</span><span>Operation</span>)"
      "<span>Name (click a row to open it)</span><span>New errors</span><span>Inherited</span><span></span></div>\n";
  for (const OperationDiff& row : rows) out += operation_row(row);
  return out + "</section>";
}

std::string remarks(const DiffReport& report) {
  std::string out;
  if (!report.unmatched.empty()) {
    out += text("<p>These match no tensor, and were not compared: <code>{}</code></p>",
                escaped(abridged(report.unmatched, kMostListed)));
  }
  for (const std::string& note : report.notes) out += text("<p>Note: {}</p>", escaped(note));
  return out.empty() ? "" : text("<section>{}</section>", out);
}

}  // namespace

Result<std::string> to_html(const DiffReport& report) noexcept {
  return guarded([&] {
    if (report.compared == 0) usage_error("the report compares nothing");
    return text(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>qref diff: {0}</title>
<style>{1}</style></head>
<body><h1>{0} <small>qref diff, {2} tensor{3} compared</small></h1>
{4}
{5}
{6}
{7}
</body></html>
)",
                escaped(report.model), kHtmlStyle, report.compared, report.compared == 1 ? "" : "s",
                overview(report.operations), verdict(report), remarks(report), operation_table(report.operations));
  });
}

}  // namespace qref
