#include "verify/diff/doubts.h"

namespace qref {

Doubts::Doubts(const Replay& replay, const std::vector<Tensor>& values, const std::vector<bool>& given,
               allowance::Tracker tracker)
    : replay_(replay),
      values_(values),
      given_(given),
      tracker_(std::move(tracker)),
      readers_left_(replay.program().tensors.size()) {
  for (const Operation& operation : replay.program().operations) {
    for (const TensorId id : operation.inputs) {
      if (id != kOmitted) ++readers_left_[id];
    }
  }
}

allowance::Doubt Doubts::of(const Operation& operation, const std::string& name) {
  for (const Operation* needed : replay_.leading_to(operation, given_, followed_)) follow(*needed);
  return latest_[name];
}

void Doubts::follow(const Operation& operation) {
  allowance::DoubtfulTensors inputs(operation.inputs.size());
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const TensorId id = operation.inputs[k];
    if (id == kOmitted) continue;
    inputs[k] = {values_[id], given_[id] ? allowance::Doubt() : waiting_[id]};
    if (--readers_left_[id] == 0) waiting_.erase(id);
  }
  allowance::Tracker::Variables variables;
  if (replay_.has_state(operation)) {
    for (const auto& [name, found] : replay_.variables_of(operation))
      variables[name] = {found.value, variables_after_[found.writer][name].doubt};
  }
  latest_ = tracker_.follow(replay_.program(), operation, inputs, variables);
  followed_.insert(&operation);
  if (!variables.empty()) variables_after_[&operation] = std::move(variables);
  for (const TensorId id : operation.outputs) {
    if (id != kOmitted && !given_[id] && readers_left_[id] > 0) waiting_[id] = latest_[replay_.name_of(id)];
  }
}

}  // namespace qref
