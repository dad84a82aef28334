// Running some of a program's operations again, on chosen tensors and under any arithmetic.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/program.h"
#include "qref/interpreter.h"

namespace qref {

using TensorsByName = std::map<std::string, Tensor>;
using Operations = std::vector<const Operation*>;

/// Two lists of arithmetic as one, in which the second has the last word.
std::string joined(const std::string& first, const std::string& second);

/// A program as one arithmetic has it, which may make one operation of several.
class Replay {
 public:
  Replay(const Model& model, RunOptions options);

  const Program& program() const { return *program_; }
  const std::string& name_of(TensorId id) const { return program_->tensors[id].info.name; }

  /// Null for an input or a constant, and for a tensor that the arithmetic has fused away.
  const Operation* writer_of(TensorId id) const { return writers_[id]; }

  /// The operations, in order, that compute `id` from inputs, constants and the tensors marked in `given`.
  Operations cone(TensorId id, const std::vector<bool>& given) const;

  /// Runs `operations` on `values`, which is indexed by TensorId, with `switches` added to the arithmetic.
  /// Gives the tensors and inner values that are named in `wanted`, or all if it is empty.
  TensorsByName run(const Operations& operations, const std::vector<Tensor>& values, const std::string& switches = {},
                    const std::vector<std::string>& wanted = {}) const;

 private:
  RunOptions options_;
  Limits limits_;
  std::shared_ptr<const Program> program_;
  Operations writers_;
};

/// A whole run that keeps `wanted`, or all if it is empty.
Result<std::vector<NamedTensor>> run_whole(const Model& model, const RunOptions& options,
                                           const std::vector<NamedTensor>& inputs,
                                           const std::vector<std::string>& wanted = {});

}  // namespace qref
