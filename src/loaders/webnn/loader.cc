#include "loaders/webnn/loader.h"

#include <algorithm>
#include <map>

#include "graph/expressions.h"
#include "loaders/webnn/call.h"
#include "loaders/webnn/operands.h"
#include "loaders/webnn/reader.h"
#include "loaders/webnn/writer.h"
#include "tensor/error.h"

namespace qref::webnn {
namespace {

using Table = std::map<std::string_view, Row>;

Table operation_table() {
  Table table;
  for (const Rows& family :
       {activation_rows(), elementwise_rows(), image_rows(), movement_rows(), recurrent_rows(), reduction_rows()}) {
    for (const Row& row : family) table.emplace(row.type, row);
  }
  return table;
}

// Operation::lower.
struct Lower {
  Row row;
  Field fields;
  std::vector<Dims> permutations;  // For each input.
  ImageLayout layout;

  void operator()(Lowering& op) const {
    Values inputs = op.inputs();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!permutations[i].empty()) inputs[i] = transpose(inputs[i], permutations[i]);
    }
    const Call call(op, fields, std::move(inputs), layout);
    call.input(std::ranges::find(fields.parts, Role::input, &Field::role)->name, row.first_input);
    const Values outputs = row.lower(call);
    require(op.output_count() == std::ssize(outputs), "it has {} outputs, expected {}", op.output_count(),
            outputs.size());
    for (Dim i = 0; i < op.output_count(); ++i) op.set_output(i, outputs[i]);
  }
};

std::vector<TensorId> operands_of(const Field& fields, Role role, Dim operand_count) {
  std::vector<TensorId> ids;
  for (const Field& field : fields.parts) {
    if (field.role != role) continue;
    const auto add = [&](const Field& operand_id) {
      const Dim id = operand_id["id"].integer();
      require(id < operand_count, "{} is operand {}, but the graph has {} operands", field.name, id, operand_count);
      ids.push_back(static_cast<TensorId>(id));
    };
    if (!field) {
      ids.push_back(kOmitted);
    } else if (field.find("id") != nullptr) {
      add(field);
    } else {
      std::ranges::for_each(field.parts, add);
    }
  }
  require(!ids.empty(), "it has no {}, expected at least one", role == Role::input ? "inputs" : "outputs");
  return ids;
}

Operation read_operation(const Field& element, Dim index, const std::vector<Field>& operands, const Table& table,
                         ImageLayout layout) {
  // An Operation union with no member set has no type for a message to name, so it is refused here.
  if (element.parts.empty()) element.check_complete();
  const Field& fields = element.alternative();
  Operation operation{.info = {index, std::string(fields.name), fields["label"].word(), fields.place}};
  if (const Field* kind = fields.find("kind")) operation.info.type += "." + kind->word();
  within(operation.info, [&] {
    element.check_complete();
    operation.inputs = operands_of(fields, Role::input, std::ssize(operands));
    operation.outputs = operands_of(fields, Role::output, std::ssize(operands));
  });
  if (const auto found = table.find(operation.info.type); found != table.end()) {
    Lower lower{found->second, fields, {}, layout};
    for (const TensorId id : operation.inputs) {
      lower.permutations.push_back(id == kOmitted ? Dims{} : pending_permutation(operands[id]));
    }
    operation.lower = std::move(lower);
  }
  return operation;
}

void check_all_are_read(const Program& program) {
  std::vector<bool> read(program.tensors.size());
  for (const Operation& operation : program.operations) {
    for (const TensorId id : operation.inputs) {
      if (id != kOmitted) read[id] = true;
    }
  }
  for (std::size_t id = 0; id < read.size(); ++id) {
    const SourceTensor& tensor = program.tensors[id];
    at_place(tensor.place, [&] {
      require(read[id] || !tensor.info.has_default,
              "no operation reads \"{}\", but every input and constant must be read", tensor.info.name);
    });
  }
}

Program read_graph(const Field& graph, ImageLayout layout) {
  if (!graph.fault.empty()) graph.check_complete();
  for (const Field& part : graph.parts) {
    if (part.name != "operations") part.check_complete();
  }
  static const Description arithmetic{{{{}, {.rounding = Rounding::half_even}}}};
  Program program{.arithmetic = &arithmetic};
  declare_operands(graph, program);
  const Table table = operation_table();
  for (const Field& element : graph["operations"].parts) {
    program.operations.push_back(
        read_operation(element, std::ssize(program.operations), graph["operands"].parts, table, layout));
  }
  require(!program.operations.empty(), "the graph has no operations, expected at least one");
  require(!program.outputs.empty(), "the graph has no outputs, expected at least one");
  check_all_are_read(program);
  return program;
}

LoadedModel load_graph(const std::shared_ptr<const Testcase>& testcase, const LoadOptions& options) {
  const Dim count = std::ssize(testcase->graphs);
  require(count > 0, "the file has no actions, expected at least one");
  if (options.graph >= count)
    usage_error("there is no graph {}: the file has {}, numbered from 0", options.graph, count);
  const std::shared_ptr<const Field> graph(testcase, &testcase->graphs[options.graph]);
  Program program = at_place(graph->place, [&] { return read_graph(*graph, options.webnn_layout); });
  generate_data(*testcase, options.graph, options.limits, program);
  check_dataflow(program, OperationOrder::as_listed);
  return {.program = std::make_shared<const Program>(std::move(program)),
          .format = "WebNN",
          .graph_count = count,
          .write_excerpt = [graph](const Excerpt& excerpt) { return write_excerpt(*graph, excerpt); },
          .other_graph = [testcase](const LoadOptions& other) { return load_graph(testcase, other); }};
}

}  // namespace

LoadedModel load(const ModelFile& file, const LoadOptions& options) {
  return load_graph(std::make_shared<const Testcase>(read_testcase(file.bytes, options.limits)), options);
}

std::vector<std::string> supported_operators() {
  std::vector<std::string> types;
  for (const auto& [type, row] : operation_table()) types.emplace_back(type);
  return types;
}

}  // namespace qref::webnn
