// A part of a model, to be written in the model's own format.
#pragma once

#include <string>
#include <vector>

#include "graph/program.h"
#include "qref/interpreter.h"

namespace qref {

struct Excerpt {
  enum class Role { input, constant, output };
  struct Operand {
    TensorId id;
    Role role;
    Tensor value;  ///< Absent for an input that was omitted for the run, or an output that is undefined.
  };

  const Program& program;

  /// One of `program`'s, or in order all those of which Program::regroup makes one.
  std::vector<const Operation*> operations;

  /// Each once: what they read from outside, and then their results.
  std::vector<Operand> operands;
};

struct WrittenModel {
  std::string file_name;
  std::string bytes;
  std::vector<NamedTensor> inputs;  ///< Under the names that the new model gives them.
  std::vector<NamedTensor> outputs;
};

}  // namespace qref
