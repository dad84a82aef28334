#include "loaders/tflite/variables.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/expressions.h"
#include "graph/lowering.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::tflite {
namespace {

struct Variable {
  std::string key;  ///< Among the Runner's variables.
  Spec spec;
  Dim fill;  ///< Each element before the first run.
};

void read_state(const std::vector<Variable>& variables, Lowering& op) {
  Runner& runner = op.runner();
  for (Dim k = 0; k < std::ssize(variables); ++k) {
    const auto& [key, spec, fill] = variables[k];
    const Tensor& kept = runner.variable(key);
    op.set_output(
        k, kept ? op.constant(kept) : broadcast(op.constant(tensor_of_integers(spec.type, {}, {fill})), spec.shape));
  }
}

void write_state(const std::vector<Variable>& variables, Lowering& op) {
  Runner& runner = op.runner();
  const std::vector<Tensor> values = op.tensors(op.inputs());
  for (std::size_t k = 0; k < variables.size(); ++k) runner.variable(variables[k].key) = values[k];
}

class Unroller {
 public:
  Unroller(const Subgraph& graph, Program& program) : graph_(graph), program_(program) {
    for (const FileTensor& tensor : graph.tensors) names_.insert(tensor.name);
    for (const Operation& operation : program.operations) {
      for (const TensorId id : operation.outputs) ++writes_left_[id];
    }
  }

  void unroll(Dim number) {
    const Dim count = std::ssize(program_.operations);
    Operation read{.info = {count, "READ_STATE"}, .uses_variables = true};
    Operation write{.info = {count + 1, "WRITE_STATE"}, .uses_variables = true};
    std::vector<Variable> variables;
    inputs_.insert(graph_.inputs.begin(), graph_.inputs.end());
    for (TensorId id = 0; id < std::ssize(graph_.tensors); ++id) {
      const FileTensor& tensor = graph_.tensors[id];
      if (!tensor.is_variable || !tensor.refusal.empty()) continue;
      current_[id] = id;
      if (inputs_.contains(id)) continue;
      if (writes_left_[id] > 0) current_[id] = add_version(id, "initial");
      variables.push_back(
          {text("{} of subgraph {}", tensor.name, number), {tensor.type, tensor.shape}, first_value(tensor)});
      read.outputs.push_back(current_[id]);
      write.inputs.push_back(id);
    }
    for (Operation& operation : program_.operations) rename_operands(operation);
    use_current(program_.outputs);
    // An output goes by the variable's name, even if an input does too.
    for (std::size_t k = 0; k < graph_.outputs.size(); ++k) {
      program_.tensors[program_.outputs[k]].info.name = graph_.tensors[graph_.outputs[k]].name;
    }
    if (variables.empty()) return;
    read.lower = [variables](Lowering& op) { read_state(variables, op); };
    write.lower = [variables](Lowering& op) { write_state(variables, op); };
    program_.operations.insert(program_.operations.begin(), std::move(read));
    program_.operations.push_back(std::move(write));
  }

 private:
  TensorId add_version(TensorId variable, const std::string& suffix) {
    SourceTensor version{program_.tensors[variable].info};
    version.info.name += "." + suffix;
    while (!names_.insert(version.info.name).second) version.info.name += text(".{}", program_.tensors.size());
    program_.tensors.push_back(std::move(version));
    return static_cast<TensorId>(program_.tensors.size() - 1);
  }

  void use_current(std::vector<TensorId>& ids) const {
    for (TensorId& id : ids) {
      if (const auto found = current_.find(id); found != current_.end()) id = found->second;
    }
  }

  void rename_operands(Operation& operation) {
    use_current(operation.inputs);
    for (TensorId& id : operation.outputs) {
      const auto variable = current_.find(id);
      if (variable == current_.end()) continue;
      const bool is_final = --writes_left_[id] == 0 && !inputs_.contains(id);
      id = variable->second = is_final ? id : add_version(id, text("after{}", operation.info.index));
    }
  }

  const Subgraph& graph_;
  Program& program_;
  std::set<std::string> names_;
  std::set<TensorId> inputs_;
  std::map<TensorId, Dim> writes_left_;
  std::map<TensorId, TensorId> current_;  // For each variable, the tensor that holds its value so far.
};

}  // namespace

Dim first_value(const FileTensor& variable) {
  return variable.type == ElementType::int8 && variable.is_quantized() ? variable.zero_point() : 0;
}

void unroll_variables(const Subgraph& graph, Dim number, Program& program) {
  if (std::ranges::any_of(graph.tensors, &FileTensor::is_variable)) Unroller(graph, program).unroll(number);
}

}  // namespace qref::tflite
