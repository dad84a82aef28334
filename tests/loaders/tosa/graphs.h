// TOSA models in JSON, from short descriptions.
#pragma once

#include <string>
#include <vector>

#include "support/helpers.h"

namespace qref::test::tosa {

/// A tensor is described as "INT8 [2,2] 1 2 3 4". One value fills the whole shape, and none stands for 0.
Tensor tensor_from(const std::string& description);

/// An entry of a block's tensors. `more` holds further fields.
std::string declare(const std::string& name, const std::string& description, const std::string& more = "");

/// An entry of a block's operators. Names are separated by commas, and an attribute is as "Axis axis: 0".
std::string operation(const std::string& type, const std::string& inputs, const std::string& outputs,
                      const std::string& attribute = "");

struct Block {
  std::string name = "main";
  std::string inputs;
  std::string outputs;
  std::vector<std::string> tensors;
  std::vector<std::string> operators;
};

/// `version` is as "0.80".
std::string model(const std::string& version, const std::vector<Block>& blocks);

/// One operation, all of whose operands are inputs of the graph.
struct Example {
  std::string version;
  std::string type;
  std::string attribute;
  std::vector<std::string> inputs;
  std::string output;  ///< Several are separated by semicolons.
  std::string phrase;  ///< Of the message, if it is to fail.

  std::string text() const;
  Bindings bindings() const;
};

/// Each must give its output in every bit.
void check_results(const std::vector<Example>& examples);

/// Each must fail so, with its phrase.
void check_verdicts(Verdict verdict, const std::vector<Example>& examples, const LoadOptions& options = {});

}  // namespace qref::test::tosa
