#include <filesystem>

#include "console.h"
#include "json.h"
#include "setup.h"

namespace qref::cli {
namespace {

// An operation that cannot be extracted does not cost the user the report.
void write_files(const Arguments& arguments, const Model& model, const DiffReport& report) {
  std::optional<CaseContents> extracted;
  if (!arguments.extract.empty()) {
    const Result<CaseContents> contents = report.first ? reproducer(model, *report.first, arguments.run)
                                                       : Status{Verdict::usage, "no operation is at fault"};
    if (contents.ok()) extracted = *contents;
    if (!contents.ok()) print_error("qref: nothing was extracted: " + contents.status().message());
  }
  if (!extracted && arguments.html.empty()) return;

  const Uninterrupted uninterrupted;
  OutputFiles files;
  protect_sources(arguments, model, files);
  files.protect(arguments.map);
  std::error_code error;
  for (std::filesystem::directory_iterator file(arguments.device, error), end; !error && file != end;
       file.increment(error)) {
    if (file->path().extension() != ".html") files.protect(file->path().string());
  }
  if (!arguments.html.empty()) check(files.add(arguments.html, value_of(to_html(report))));
  if (extracted) check(add_case(files, arguments.extract, *extracted));
  check(files.commit());
}

}  // namespace

int diff_command(const Arguments& arguments) {
  const Model model = load_graph(arguments);
  std::vector<NamedTensor> inputs;
  for (const GivenInput& input : read_inputs(arguments, model)) inputs.push_back(input.tensor);
  const DiffOptions options{.run = arguments.run,
                            .tolerance = arguments.tolerance,
                            .random = arguments.random,
                            .explain = !arguments.no_explain};
  const DiffReport report = value_of(diff_folder(model, inputs, arguments.device, arguments.map, options));
  write_files(arguments, model, report);
  arguments.json ? print_json(report) : print_line(report.summary());
  return report.first ? kMismatch : 0;
}

}  // namespace qref::cli
