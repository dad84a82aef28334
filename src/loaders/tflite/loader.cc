#include "loaders/tflite/loader.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "loaders/tflite/excerpt.h"
#include "loaders/tflite/file/codes.h"
#include "loaders/tflite/litert_arithmetic.h"
#include "loaders/tflite/op.h"
#include "loaders/tflite/variables.h"
#include "tensor/elements.h"
#include "tensor/nesting.h"
#include "tensor/words.h"

namespace qref::tflite {
namespace {

// As far as TensorInfo can say it.
std::optional<Quantization> quantization_of(const FileTensor& tensor) {
  const auto is_sound = [](float scale) { return std::isfinite(scale) && scale >= 0; };
  if (!tensor.is_quantized() || !is_integer(tensor.type) || !std::ranges::all_of(tensor.scales, is_sound)) return {};
  const Dim zero = tensor.zero_points[0];
  if (std::ranges::count(tensor.zero_points, zero) != std::ssize(tensor.zero_points)) return {};
  if (zero < lowest(tensor.type) || zero > highest(tensor.type)) return {};
  return Quantization{tensor.scales, zero, tensor.channel_axis};
}

// Besides the operators that make and read complex numbers, those that only move them.
bool takes_complex(std::string_view type) {
  constexpr std::string_view kTypes[] = {"RFFT2D",      "REAL",  "IMAG",      "COMPLEX_ABS", "RESHAPE",      "SQUEEZE",
                                         "EXPAND_DIMS", "SHAPE", "TRANSPOSE", "SLICE",       "STRIDED_SLICE"};
  return std::ranges::count(kTypes, type) > 0;
}

void check_usable(const FileTensor& tensor, bool may_be_complex) {
  if (!tensor.refusal.empty()) unsupported("\"{}\" {}, which is not supported", tensor.name, tensor.refusal);
  if (tensor.type_name == "COMPLEX64" && !may_be_complex) {
    unsupported("\"{}\" has the type COMPLEX64, which is not supported here", tensor.name);
  }
}

void check_count(std::string_view side, const std::vector<TensorId>& ids, Count count) {
  if (count.least <= std::ssize(ids) && std::ssize(ids) <= count.most) return;
  std::string expected = text("{}", count.least);
  if (count.most > count.least) expected += count.most == Count::kAny ? " or more" : text(" to {}", count.most);
  invalid("it has {} {}, expected {}", ids.size(), side, expected);
}

void check_declared_shape(const FileTensor& tensor) {
  require(std::ranges::all_of(tensor.shape, [](Dim extent) { return extent >= 0; }),
          "\"{}\" has shape {}, expected no negative extent", tensor.name, tensor.shape);
}

void lower(const Statement& statement, Lowering& lowering) {
  const Dim listed = std::ssize(statement.op->outputs);
  for (Dim k = 0; k < std::ssize(statement.updated); ++k) {
    lowering.set_output(listed + k, lowering.input(statement.updated[k]));  // Until the operator sets the state.
  }
  Op op(lowering, statement);
  statement.row->lower(op);
}

// Makes Programs of one subgraph and of those that it calls.
class Loader {
 public:
  Loader(std::shared_ptr<const Source> source, const Limits& limits)
      : source_(std::move(source)), limits_(limits), loaded_(source_->subgraphs.size()) {}

  std::shared_ptr<const Program> load(Dim number) {
    Loaded& loaded = loaded_[number];
    if (loaded.program) return loaded.program;
    if (std::exchange(loaded.begun, true)) unsupported("subgraph {} calls itself", number);
    const Subgraph& graph = source_->subgraphs[number];
    Program program{.inputs = graph.inputs, .outputs = graph.outputs, .arithmetic = &litert_arithmetic()};
    if (depth_ > 0) program.name = text("subgraph{}", number);
    declare_tensors(graph, program);
    for (const FileOperator& op : graph.operators) {
      const OperationInfo info{std::ssize(program.operations), op.type};
      Operation operation{info, op.inputs, op.outputs};
      within(operation.info, [&] { load_operation(number, op, operation); });
      program.operations.push_back(std::move(operation));
    }
    // Operators that are not supported at all say more than the types of their tensors do.
    if (depth_ == 0 && std::ranges::all_of(program.operations, [](const Operation& op) { return !!op.lower; })) {
      for (const TensorId id : graph.inputs) check_usable(graph.tensors[id], false);
      for (const TensorId id : graph.outputs) check_usable(graph.tensors[id], false);
    }
    unroll_variables(graph, number, program);
    check_dataflow(program, OperationOrder::as_listed);
    return loaded.program = std::make_shared<const Program>(std::move(program));
  }

 private:
  struct Loaded {
    bool begun = false;
    std::shared_ptr<const Program> program;
    Dim nesting = 0;  ///< How deep the calls in it go.
  };

  // LiteRT computes the shape of each result and each argument of a subgraph, whatever the file declares.
  void declare_tensors(const Subgraph& graph, Program& program) const {
    std::vector<bool> is_given(graph.tensors.size());
    for (const TensorId id : graph.inputs) is_given[id] = true;
    for (const FileOperator& op : graph.operators) {
      for (const TensorId id : op.outputs) is_given[id] = true;
    }
    for (std::size_t id = 0; id < graph.tensors.size(); ++id) {
      const FileTensor& tensor = graph.tensors[id];
      SourceTensor declared{{.name = tensor.name, .type = tensor.type, .quantization = quantization_of(tensor)}};
      declared.value = tensor.value;
      // A constant with no elements has no data to mark it as one.
      if (!is_given[id] && !tensor.is_variable && tensor.refusal.empty() && std::ranges::count(tensor.shape, 0) > 0) {
        check_declared_shape(tensor);
        declared.value = allocate(tensor.type, tensor.shape);
      }
      if (declared.value || tensor.is_variable) {
        check_declared_shape(tensor);
        declared.info.shape = tensor.shape;
      }
      program.tensors.push_back(std::move(declared));
    }
    // READ_VARIABLE is the exception, unless it declares no axes.
    for (const FileOperator& op : graph.operators) {
      if (op.type != "READ_VARIABLE" || op.outputs.empty() || graph.tensors[op.outputs[0]].shape.empty()) continue;
      check_declared_shape(graph.tensors[op.outputs[0]]);
      program.tensors[op.outputs[0]].info.shape = graph.tensors[op.outputs[0]].open_shape;
    }
    if (depth_ > 0) return;
    for (const TensorId id : graph.inputs) {
      check_declared_shape(graph.tensors[id]);
      program.tensors[id].info.shape = graph.tensors[id].open_shape;
    }
  }

  // Leaves `operation` without a lowering if the operator is not supported.
  void load_operation(Dim number, const FileOperator& op, Operation& operation) {
    const Row* row = find_row(op.type);
    if (row == nullptr || op.is_custom != (operator_code(op.type) == kCustomCode)) {
      if (op.is_custom) operation.info.type = text("CUSTOM \"{}\"", op.type);
      return;
    }
    const Subgraph& graph = source_->subgraphs[number];
    check_count("inputs", op.inputs, row->inputs);
    check_count("outputs", op.outputs, row->outputs);
    for (const auto* side : {&op.inputs, &op.outputs}) {
      for (const TensorId id : *side) {
        if (id != kOmitted) check_usable(graph.tensors[id], takes_complex(op.type));
      }
    }

    Statement statement{source_, &graph, &op, row};
    for (const Dim index : row->state) {
      if (index >= std::ssize(op.inputs) || op.inputs[index] == kOmitted) continue;
      if (!graph.tensors[op.inputs[index]].is_variable) continue;
      statement.updated.push_back(index);
      operation.outputs.push_back(op.inputs[index]);
    }
    for (const std::string_view option : split_words(row->subgraphs)) {
      const Dims& callee = statement.option(option).numbers;
      statement.subprograms.push_back(load_callee(number, callee.empty() ? 0 : callee[0]));
    }
    if (op.type == "VAR_HANDLE") {
      const std::pair name(statement.option("container").text, statement.option("shared_name").text);
      statement.resource = resources_.emplace(name, std::ssize(resources_)).first->second;
    }
    operation.subprograms = statement.subprograms;
    operation.uses_variables = row->uses_resources;
    operation.lower = [statement = std::move(statement)](Lowering& lowering) { lower(statement, lowering); };
  }

  std::shared_ptr<const Program> load_callee(Dim caller, Dim callee) {
    require(0 <= callee && callee < std::ssize(loaded_), "it calls subgraph {}, but the model has {}", callee,
            loaded_.size());
    check_nesting("subgraphs", ++depth_, limits_);
    std::shared_ptr<const Program> program = load(callee);
    check_nesting("subgraphs", depth_-- + loaded_[callee].nesting, limits_);
    loaded_[caller].nesting = std::max(loaded_[caller].nesting, loaded_[callee].nesting + 1);
    return program;
  }

  std::shared_ptr<const Source> source_;
  const Limits& limits_;
  std::vector<Loaded> loaded_;                                    // For each subgraph.
  std::map<std::pair<std::string, std::string>, Dim> resources_;  // Their numbers, by container and name.
  Dim depth_ = 0;                                                 // Of the subgraph being loaded.
};

// The subgraphs that a caller can run: the first, and then each other one that has a signature.
Dims entry_points(const Source& source) {
  Dims entries{0};
  std::vector<bool> is_entry(source.subgraphs.size());
  for (const Signature& signature : source.signatures) {
    if (signature.subgraph == 0 || is_entry[signature.subgraph]) continue;
    is_entry[signature.subgraph] = true;
    entries.push_back(signature.subgraph);
  }
  return entries;
}

std::vector<Alias> signature_names(const Source& source, Dim number) {
  std::vector<Alias> aliases;
  const std::vector<FileTensor>& tensors = source.subgraphs[number].tensors;
  for (const Signature& signature : source.signatures) {
    if (signature.subgraph != number) continue;
    for (const auto& [name, id] : signature.inputs) aliases.push_back({name, tensors[id].name, true});
    for (const auto& [name, id] : signature.outputs) aliases.push_back({name, tensors[id].name, false});
  }
  return aliases;
}

LoadedModel load_entry(const std::shared_ptr<const Source>& source, const LoadOptions& options) {
  const Dims entries = entry_points(*source);
  LoadedModel model{.format = "TFLite", .graph_count = std::ssize(entries)};
  if (options.graph >= model.graph_count) return model;  // The caller refuses it.
  const Dim number = entries[options.graph];
  const Subgraph& graph = source->subgraphs[number];
  model.program = Loader(source, options.limits).load(number);
  model.aliases = signature_names(*source, number);
  for (const TensorId id : graph.outputs) {
    const Shape& shape = graph.tensors[id].open_shape;
    const bool says_something = !shape.empty() && std::ranges::min(shape) >= kUnknownExtent;
    model.expected_output_shapes.push_back(says_something ? std::optional(shape) : std::nullopt);
  }
  model.write_excerpt = [source, &graph](const Excerpt& excerpt) { return write_excerpt(*source, graph, excerpt); };
  model.other_graph = [source](const LoadOptions& other) { return load_entry(source, other); };
  return model;
}

}  // namespace

LoadedModel load(const ModelFile& file, const LoadOptions& options) {
  return load_entry(std::make_shared<const Source>(read_source(file.bytes, options.limits)), options);
}

}  // namespace qref::tflite
