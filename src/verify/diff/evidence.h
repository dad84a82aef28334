// What diff has learnt of a device, for the search for an explanation.
#pragma once

#include "qref/diff.h"
#include "verify/diff/replay.h"

namespace qref {

struct Evidence {
  const Model& model;
  const DiffOptions& options;
  Replay replay;
  std::vector<NamedTensor> inputs;
  TensorsByName device;  ///< In the reference's types and shapes. Inputs and constants are not among them.

  // Indexed by TensorId.
  std::vector<Tensor> values;  ///< The device's tensor, or else what follows from the device's earlier ones.
  std::vector<bool> given;     ///< Whether it is the device's.

  /// For each operation, the names of its inner values and outputs in the order of computation.
  std::map<const Operation*, std::vector<std::string>> results;

  Tolerance tolerance_for(const Tensor& expected) const;

  /// Whether `computed` has each of these tensors as the device has it.
  bool agrees(const TensorsByName& computed, const std::vector<std::string>& names) const;
};

/// Fills in `finding`'s explanations, and narrows its operation and suspects if they single one out.
/// `wrong` is the operation that gives the first wrong tensor. Adds a note if the search had to be cut short.
void explain(const Evidence& evidence, const Operation& wrong, Finding& finding, std::vector<std::string>& notes);

/// What the difference between two tensors of one type and shape looks like.
std::vector<std::string> error_patterns(const Tensor& device, const Tensor& expected);

/// How `operation` computes one element of the result or inner value `name` from the evidence's values.
std::vector<std::string> show_working(const Evidence& evidence, const Operation& operation, const std::string& name,
                                      std::int64_t position);

}  // namespace qref
