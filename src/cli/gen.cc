#include <fmt/ranges.h>

#include <filesystem>

#include "console.h"
#include "json.h"
#include "setup.h"

namespace qref::cli {
namespace {

// What every case of the model holds.
CaseContents common_contents(const Arguments& arguments, const Model& model) {
  const std::filesystem::path path(arguments.model);
  const auto bytes_of = [&](const std::filesystem::path& file) {
    return value_of(read_bytes(file.string(), arguments.load.limits));
  };
  CaseContents contents{.model = {path.filename().string(), bytes_of(path)},
                        .flags = case_flags(arguments.load, arguments.run)};
  for (const std::string& name : model.data_files())
    contents.other_files.push_back({name, bytes_of(data_file_path(arguments.model, name))});
  if (model.graph_count() > 1) contents.graph = arguments.load.graph;
  for (const OperationSummary& operation : model.operations()) contents.ops.push_back(operation.info.type);
  return contents;
}

void print_text(const GeneratedCases& generated, const std::string& folder) {
  std::vector<std::string> names;
  for (const GeneratedCase& made : generated.cases) names.push_back(made.name);
  const auto listed = [](const std::vector<std::string>& words) {
    return words.empty() ? "none" : fmt::format("{}", fmt::join(words, ", "));
  };
  print_line(fmt::format("Wrote {} cases in {}: {}", names.size(), folder, listed(names)));
  print_line("They tell these switches from the reference: " + listed(generated.told_apart));
  print_line("These give the same outputs on all of them: " + listed(generated.not_told_apart));
}

}  // namespace

int gen_command(const Arguments& arguments) {
  if (arguments.out.empty()) usage_failure("--out names no folder");
  std::error_code error;
  if (std::filesystem::is_other(arguments.model, error) || arguments.model == "-") {
    usage_failure("each case holds a copy of the model, so it must be a file, not a stream");
  }
  const Model model = load_graph(arguments);
  GenerateOptions options{.seed = arguments.seed, .random_cases = arguments.random_cases, .run = arguments.run};
  for (const GivenInput& input : read_inputs(arguments, model)) options.fixed.push_back(input.tensor);
  const GeneratedCases generated = value_of(generate_cases(model, options));
  print_notes(generated.notes);

  CaseContents contents = common_contents(arguments, model);
  {
    Writing writing(arguments);
    writing.protect_sources(model);
    std::vector<std::string> folders;
    for (const GeneratedCase& made : generated.cases) {
      contents.note =
          fmt::format("{} of qref gen with seed {}; the expected values are qref's", made.name, arguments.seed);
      contents.inputs = made.inputs;
      contents.outputs = made.outputs;
      check(add_case(writing.files(), folders.emplace_back(arguments.out + "/" + made.name), contents));
    }
    check(check_no_other_cases(arguments.out, folders));
    writing.commit();
  }
  arguments.json ? print_json(generated) : print_text(generated, arguments.out);
  return 0;
}

}  // namespace qref::cli
