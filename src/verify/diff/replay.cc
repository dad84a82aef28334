#include "verify/diff/replay.h"

#include <set>

#include "api/model_contents.h"
#include "runtime/executor.h"
#include "tensor/boundary.h"
#include "tensor/error.h"

namespace qref {

std::string joined(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + "," + second;
}

Replay::Replay(const Model& model, RunOptions options)
    : options_(std::move(options)),
      limits_(model.contents().options.limits),
      program_(regrouped(model.contents().loaded.program, ArithmeticRules(options_.arithmetic))),
      writers_(program_->tensors.size()) {
  for (const Operation& operation : program_->operations) {
    for (const TensorId id : operation.outputs) {
      if (id != kOmitted) writers_[id] = &operation;
    }
  }
}

Operations Replay::cone(TensorId id, const std::vector<bool>& given) const {
  std::set<const Operation*> found;  // In the program's order, as they lie in one vector.
  for (Operations pending{writers_[id]}; !pending.empty();) {
    const Operation* operation = pending.back();
    pending.pop_back();
    if (operation == nullptr || !found.insert(operation).second) continue;
    for (const TensorId input : operation->inputs) {
      if (input != kOmitted && !given[input]) pending.push_back(writers_[input]);
    }
  }
  return {found.begin(), found.end()};
}

TensorsByName Replay::run(const Operations& operations, const std::vector<Tensor>& values, const std::string& switches,
                          const std::vector<std::string>& wanted) const {
  // The part has only the tensors that it touches, so that its cost does not grow with the model.
  auto part = std::make_shared<Program>();
  std::map<TensorId, TensorId> renumbered;
  const auto add_tensor = [&](TensorId id, const Tensor& value) {
    part->tensors.push_back({.info = program_->tensors[id].info, .value = value});
    return renumbered[id] = static_cast<TensorId>(part->tensors.size() - 1);
  };
  std::vector<std::pair<TensorId, Tensor>> bindings;
  for (const Operation* operation : operations) {
    Operation& copy = part->operations.emplace_back(*operation);
    for (TensorId& id : copy.inputs) {
      if (id == kOmitted) continue;
      if (!renumbered.contains(id)) {
        const bool is_constant = values[id] && values[id].data() == program_->tensors[id].value.data();
        add_tensor(id, is_constant ? values[id] : Tensor());
        if (!is_constant) bindings.emplace_back(renumbered[id], values[id]);
      }
      id = renumbered[id];
    }
    for (TensorId& id : copy.outputs) {
      if (id != kOmitted) id = add_tensor(id, {});
    }
  }
  RunOptions options = options_;
  options.arithmetic = joined(options.arithmetic, switches);
  options.on_progress = nullptr;
  Executor executor(part, options, limits_);
  for (const auto& [id, value] : bindings) executor.bind(id, {value});
  executor.change_keep_list() = {.all = wanted.empty(), .in_subgraphs = true, .names = {wanted.begin(), wanted.end()}};
  executor.run();
  TensorsByName results;
  for (NamedTensor& tensor : executor.take_kept()) results[tensor.name] = std::move(tensor.value);
  return results;
}

Result<std::vector<NamedTensor>> run_whole(const Model& model, const RunOptions& options,
                                           const std::vector<NamedTensor>& inputs,
                                           const std::vector<std::string>& wanted) {
  return guarded([&] {
    Interpreter interpreter = unwrap(Interpreter::create(model, options));
    for (const auto& [name, value] : inputs) unwrap(interpreter.set_input(name, value));
    if (wanted.empty()) interpreter.keep_all();
    for (const std::string& name : wanted) unwrap(interpreter.keep(name));
    unwrap(interpreter.run());
    return interpreter.kept();
  });
}

}  // namespace qref
