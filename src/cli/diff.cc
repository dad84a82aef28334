#include "console.h"
#include "json.h"
#include "setup.h"

namespace qref::cli {

int diff_command(const Arguments& arguments) {
  const Model model = load_graph(arguments);
  std::vector<NamedTensor> inputs;
  for (const GivenInput& input : read_inputs(arguments, model)) inputs.push_back(input.tensor);
  const DiffOptions options{.run = arguments.run,
                            .tolerance = arguments.tolerance,
                            .random = arguments.random,
                            .explain = !arguments.no_explain};
  const DiffReport report = value_of(diff_folder(model, inputs, arguments.device, arguments.map, options));
  arguments.json ? print_json(report) : print_line(report.summary());
  return report.first ? kMismatch : 0;
}

}  // namespace qref::cli
