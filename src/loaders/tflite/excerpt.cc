#include "loaders/tflite/excerpt.h"

#include <algorithm>
#include <map>

#include "loaders/tflite/file/writer.h"
#include "loaders/tflite/table.h"
#include "loaders/tflite/variables.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::tflite {
namespace {

// Makes the subgraph that holds only `op`, and lists its inputs and outputs with their values.
class Extractor {
 public:
  Extractor(const Subgraph& graph, const Excerpt& excerpt, WrittenModel& written)
      : whole_(graph), excerpt_(excerpt), written_(written) {}

  // The Operation names values of variables where the file's operator names the variables.
  Subgraph extract(FileOperator op, const Operation& operation) && {
    for (std::size_t k = 0; k < op.inputs.size(); ++k) {
      if (op.inputs[k] != kOmitted) op.inputs[k] = add_input(op.inputs[k], operand(operation.inputs[k]));
    }
    std::size_t next = 0;
    for (TensorId& id : op.outputs) {
      id = copy(id);
      list_output(id, operand(operation.outputs[next++]).value);
    }
    for (const Dim index : find_row(op.type)->state) {
      if (index >= std::ssize(op.inputs) || op.inputs[index] == kOmitted) continue;
      if (!alone_.tensors[op.inputs[index]].is_variable) continue;
      list_output(op.inputs[index], operand(operation.outputs[next++]).value);
    }
    for (TensorId& id : op.intermediates) id = copy(id);
    alone_.operators.push_back(std::move(op));
    return std::move(alone_);
  }

 private:
  const Excerpt::Operand& operand(TensorId id) const {
    return *std::ranges::find(excerpt_.operands, id, &Excerpt::Operand::id);
  }

  TensorId copy(TensorId id) {
    const auto [entry, is_new] = copies_.emplace(id, static_cast<TensorId>(alone_.tensors.size()));
    if (is_new) alone_.tensors.push_back(whole_.tensors[id]);
    return entry->second;
  }

  TensorId add_input(TensorId original, const Excerpt::Operand& given) {
    if (copies_.contains(original)) return copy(original);
    const TensorId id = copy(original);
    FileTensor& tensor = alone_.tensors[id];
    if (tensor.type_name == "RESOURCE") unsupported("it uses a resource variable");
    tensor.shape = tensor.open_shape = given.value.shape();
    tensor.value = {};
    if (tensor.is_variable) {
      // A variable cannot have data, so one that has left its first value becomes an input.
      const auto is_first_value = [&](double element) { return element == static_cast<double>(first_value(tensor)); };
      if (std::ranges::all_of(widen<double>(given.value), is_first_value)) return id;
    } else if (given.role == Excerpt::Role::constant) {
      tensor.value = given.value;
      return id;
    }
    alone_.inputs.push_back(id);
    written_.inputs.push_back({tensor.name, given.value});
    return id;
  }

  void list_output(TensorId id, const Tensor& value) {
    FileTensor& tensor = alone_.tensors[id];
    if (value) tensor.shape = tensor.open_shape = value.shape();
    alone_.outputs.push_back(id);
    written_.outputs.push_back({tensor.name, value});
  }

  const Subgraph& whole_;
  const Excerpt& excerpt_;
  WrittenModel& written_;
  Subgraph alone_{"main"};
  std::map<TensorId, TensorId> copies_;
};

// `main` and all the subgraphs that it reaches, numbered anew.
std::vector<Subgraph> with_callees(Subgraph main, const Source& source) {
  std::vector<Subgraph> subgraphs{std::move(main)};
  std::map<Dim, Dim> numbers;
  for (std::size_t k = 0; k < subgraphs.size(); ++k) {
    std::vector<FileOperator> operators = subgraphs[k].operators;
    for (FileOperator& op : operators) {
      if (op.type == "DENSIFY") unsupported("a sparse constant is not written");
      const std::vector<std::string_view> calls = split_words(find_row(op.type)->subgraphs);
      for (Field& option : op.options) {
        if (op.options_table != find_row(op.type)->options || std::ranges::count(calls, option.name) == 0) continue;
        const auto [entry, is_new] = numbers.emplace(option.numbers[0], std::ssize(subgraphs));
        if (is_new) subgraphs.push_back(source.subgraphs[entry->first]);
        option.numbers[0] = entry->second;
      }
    }
    subgraphs[k].operators = std::move(operators);
  }
  return subgraphs;
}

}  // namespace

WrittenModel write_excerpt(const Source& source, const Subgraph& graph, const Excerpt& excerpt) {
  const Operation& operation = *excerpt.operations[0];
  if (operation.uses_variables) unsupported("it reads or writes a variable");
  WrittenModel written{.file_name = "model.tflite"};
  Subgraph main = Extractor(graph, excerpt, written).extract(graph.operators[operation.info.index], operation);
  written.bytes = file_of(with_callees(std::move(main), source));
  return written;
}

}  // namespace qref::tflite
