// The doubts of a diff's tensors, worked out only when a comparison needs them.
#pragma once

#include "verify/allowance/tracker.h"
#include "verify/diff/replay.h"

namespace qref {

/// Doubt starts anew at each tensor that the device gave, and is carried through those that it did not.
class Doubts {
 public:
  /// `values` and `given` are indexed by TensorId, and are final up to the operation that of() is asked about.
  Doubts(const Replay& replay, const std::vector<Tensor>& values, const std::vector<bool>& given,
         allowance::Tracker tracker);

  /// Of one output or wanted inner value. Operations must be asked about in their order.
  allowance::Doubt of(const Operation& operation, const std::string& name);

 private:
  void follow(const Operation& operation);

  const Replay& replay_;
  const std::vector<Tensor>& values_;
  const std::vector<bool>& given_;
  allowance::Tracker tracker_;
  std::set<const Operation*> followed_;
  allowance::Tracker::Doubts latest_;             // Of the operation that was followed last.
  std::map<TensorId, allowance::Doubt> waiting_;  // Of tensors that an operation has yet to read.
  std::vector<int> readers_left_;
  std::map<const Operation*, allowance::Tracker::Variables> variables_after_;
};

}  // namespace qref
