// A device's tensors beside the reference's, each judged on the device's own earlier tensors. The reference and the
// device are followed side by side, and a tensor is let go once nothing is left to read it.
#pragma once

#include "graph/work.h"
#include "qref/diff.h"
#include "verify/diff/device_run.h"
#include "verify/diff/device_tensors.h"
#include "verify/diff/doubts.h"
#include "verify/diff/layers.h"
#include "verify/diff/unspecified.h"

namespace qref {

/// A tensor of the device's that fails.
struct Miss {
  const Operation* operation = nullptr;  ///< That gives it.
  TensorDiff tensor;
  std::int64_t element = -1;       ///< The first that float noise does not account for, or else the first.
  const Operation* tie = nullptr;  ///< As in allowance::Doubt.
  const Operation* lost_tie = nullptr;

  // For each tensor that the device gave of the operation.
  TensorsByName shown;
  std::map<std::string, Tolerance> limits;

  bool may_be_noise() const { return tensor.is_float_noise || lost_tie != nullptr; }
};

/// The members are in the order in which they are made.
class Evidence {
 public:
  /// Doubts can be had for the device's tensors, and for the ones in `also_wanted`. RunOptions::on_progress is called
  /// with the number of operations that have been judged.
  Evidence(const Model& of, const DiffOptions& with, const std::vector<NamedTensor>& given_inputs,
           const DeviceReader& reader, const std::vector<std::string>& also_wanted = {});
  Evidence(const Evidence&) = delete;
  Evidence& operator=(const Evidence&) = delete;

  /// Call it, or pass_over(), for each of the program's operations, in order.
  OperationDiff judge(const Operation& operation);

  /// Runs only the reference, and finds which of its results the device gave.
  TensorsByName pass_over(const Operation& operation);

  /// The limits for a result of the operation that was judged last. They may hold only where `shown` differs.
  Tolerance limits_for(const Operation& operation, const std::string& name, const Tensor& expected,
                       const Tensor& shown = {});

  /// The operations that an error in this one's results may come from, in order.
  Operations suspects_for(const Operation& operation) const;

  /// Whether several layers lie behind a tensor that tells too little to choose among the guesses for all of them.
  bool is_scant(const Miss& of) const;

  /// As one graph, which gives the last one's result `name`. They must read only tensors that the device gave, or
  /// ones in `values`.
  std::optional<LayerGraph> layer_of(const Operations& operations, const std::string& name) const;

  /// Brings back into `values` all that the suspects for this operation read and give.
  void restore(const Operation& operation);

  /// What an operation that has been restored gives on `values`.
  Result<TensorsByName> recompute(const Operation& operation);

  /// Calls RunOptions::on_progress, and throws if that cancels.
  void keep_going() const;

  // Once every operation has had its turn.
  std::vector<std::string> all_notes() const;
  DeviceRun device_run(Dim most_elements) const;  ///< It reads what the device gave into memory, from the first on.

  const Program& program() const { return reference.replay.program(); }

  const Model& model;
  const DiffOptions& options;
  const std::optional<Tolerance> chosen;  ///< The user's limits, as they are for this model.
  std::vector<std::string> notes;
  DeviceTensors device;
  std::vector<NamedTensor> inputs;

  GraphRunner runner;
  Stepper reference;
  Status reference_status;  ///< If not ok, the format gives no result, and the reference run has wrapped its sums.
  Dim reference_work = 0;

  Stepper following;  ///< The run that reads the device's tensors wherever it gave them.
  Replay& replay;     ///< Its own.

  // Indexed by TensorId.
  std::vector<Tensor>& values;  ///< The device's tensor, or else what follows from the device's earlier ones.
  std::vector<bool> given;      ///< Whether it is the device's.

  Layers layers;
  UnspecifiedElements unspecified;
  std::vector<SiteArithmetic> sites;  ///< Of the reference run.

  // Of the operation that was judged last.
  TensorsByName results;     ///< The reference's.
  std::optional<Miss> miss;  ///< Its first fault, or else its first float noise.

  bool has_fault = false;
  std::int64_t noisy_elements = 0;            ///< In all tensors that fail by float noise alone.
  std::map<TensorId, std::string> undefined;  ///< Why the format gives these no value, on the device's tensors.

 private:
  std::vector<Tensor> gather_sources();
  void adopt_draws(const Operation& operation, const OperationStep& step, const TensorsByName& shown);
  OperationStep step_reference(const Operation& operation);
  Tensor source_or_given(TensorId id) const;
  bool strays(const Operation& operation) const;
  TensorsByName expected_of(const Operation& operation, std::string& why_not);
  TensorDiff judge_tensor(const Operation& operation, const std::string& name, const Tensor& shown,
                          const Tensor& expected, bool is_downstream);
  allowance::Doubt doubt_of(const Operation& operation, const std::string& name, const Tensor& expected,
                            const Tensor& shown);
  void note_miss(const Operation& operation, TensorDiff& judged, const TensorsByName& shown, TensorsByName& expected);
  void store(const Operation& operation, const TensorsByName& shown, TensorsByName& expected,
             const std::string& why_not);

  std::set<std::string> wanted_;
  Doubts doubts_;
  std::map<std::string, allowance::Doubt> partial_doubts_;  // Of the operation that is being judged.
  WorkBudget budget_;
  Dim done_ = 0;
  std::vector<std::string> order_;                // Of `results`.
  std::optional<std::vector<std::string>> idle_;  // Notes on the entries of the arithmetic that have had no effect.
  Dim float_groups_ = 0;
  std::string variables_undefined_;
  std::set<const Operation*> after_a_miss_;  // Those that give a failing tensor, or that one reaches.
  std::vector<std::string> adopted_;         // The device's random tensors.
};

}  // namespace qref
