// Test inputs on which a wrong rounding cannot hide.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "qref/interpreter.h"
#include "qref/model.h"

namespace qref {

struct GenerateOptions {
  std::uint64_t seed = 1;
  int random_cases = 4;
  RunOptions run;
  std::vector<NamedTensor> fixed;  ///< Inputs that are the same in every case, such as weights and shapes.
};

struct GeneratedCase {
  std::string name;  ///< "random-0", "extreme-2" or "ties-1".
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
};

struct GeneratedCases {
  std::vector<GeneratedCase> cases;
  std::vector<std::string> told_apart;      ///< Switches of RunOptions::arithmetic that change some case's outputs.
  std::vector<std::string> not_told_apart;  ///< Those that change none. Some never can, as the format's own choice.
  std::vector<std::string> notes;           ///< See Interpreter::notes().
};

/// Random cases, extreme ones, and ones that are aimed at rounding ties. A seed gives the same cases on every host.
QREF_API Result<GeneratedCases> generate_cases(const Model& model, const GenerateOptions& options = {}) noexcept;

}  // namespace qref
