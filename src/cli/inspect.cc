#include <fmt/ranges.h>

#include <map>

#include "console.h"
#include "json.h"
#include "setup.h"

namespace qref::cli {
namespace {

void print_tensors(std::string_view heading, const std::vector<TensorInfo>& tensors, bool mark_defaults) {
  if (!tensors.empty()) print_line(heading);
  for (const TensorInfo& tensor : tensors) {
    std::string line = fmt::format("  {}: {}", tensor.name, qref::describe(tensor));
    if (const auto& q = tensor.quantization; q && q->scales.size() == 1) {
      line += fmt::format(", scale {}, zero point {}", q->scales[0], q->zero_point);
    } else if (q) {
      line += fmt::format(", {} scales along axis {}", q->scales.size(), q->axis);
    }
    print_line(line + (mark_defaults && tensor.has_default ? " (has a default)" : ""));
  }
}

std::string listed(std::vector<std::string> names) {
  for (std::string& name : names) {
    if (name.empty()) name.push_back('-');
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

void print_graph(const Model& model) {
  print_tensors("inputs", model.inputs(), true);
  print_tensors("replaceable constants", model.replaceable_constants(), false);
  print_tensors("outputs", model.outputs(), false);
  std::map<std::int64_t, std::vector<const DerivedConstant*>> derived;
  for (const DerivedConstant& constant : model.derived_constants()) derived[constant.operation].push_back(&constant);
  print_line("operations");
  for (const auto& [info, inputs, outputs] : model.operations()) {
    const std::string line = info.place.line > 0 ? fmt::format(" (line {})", info.place.line) : "";
    print_line(fmt::format("  {} {}{}: {} -> {}", info.index, info.type, line, listed(inputs), listed(outputs)));
    for (const DerivedConstant* constant : derived[info.index]) {
      print_line(fmt::format("      {} = {}", constant->name, to_literal(constant->value, 8)));
    }
  }
}

}  // namespace

int inspect_command(const Arguments& arguments) {
  const std::vector<Model> graphs = load_graphs(arguments);
  if (arguments.json) {
    print_json(graphs, arguments.load.graph);
    return 0;
  }
  print_line(fmt::format("{}: {}", arguments.model, graphs[0].format()));
  for (std::size_t k = 0; k < graphs.size(); ++k) {
    if (graphs.size() > 1) print_line(fmt::format("graph {}", k));
    print_graph(graphs[k]);
  }
  return 0;
}

int ops_command(const Arguments& arguments) {
  const std::vector<FormatSupport> formats = supported_operators();
  if (arguments.json) {
    print_json(formats);
    return 0;
  }
  for (const auto& [format, operators] : formats) {
    print_line(fmt::format("{} ({} operators)", format, operators.size()));
    std::string line = " ";
    for (const std::string& name : operators) {
      if (line.size() + name.size() >= 100) print_line(std::exchange(line, " "));
      line += " " + name;
    }
    print_line(line);
  }
  return 0;
}

}  // namespace qref::cli
