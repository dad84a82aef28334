// Writing WebNN graphs as MojoLPM text.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "support/helpers.h"

namespace qref::test::webnn {

/// Fields. Names go without "m_".
std::string wrapped(const std::string& name, const std::string& contents);
std::string list(const std::string& name, const Dims& values);
std::string size2d(const std::string& name, Dim height, Dim width);
std::string operand_id(const std::string& name, Dim id);  ///< "input" gives m_input_operand_id.

/// `kind` is "kInput", "kConstant" or "kOutput". An empty name is left out.
std::string operand(const std::string& kind, const Spec& spec, const std::string& name = {},
                    const Dims& pending_permutation = {});

/// `type` is a member of Operation, with the name of its kind after a dot if it has one.
std::string operation(const std::string& type, const std::string& fields);

std::string action(const std::vector<std::string>& operands, const Dims& inputs, const Dims& outputs,
                   const std::vector<std::string>& operations);

/// A graph of one operation, whose inputs are named after their fields. Those of concat are all "input".
struct Single {
  std::string type;
  std::vector<std::pair<std::string, Tensor>> inputs;
  std::string options;
  std::vector<Tensor> outputs;  ///< Their types and shapes are declared.

  Result<std::vector<Tensor>> run(ImageLayout layout = ImageLayout::nhwc) const;

  /// Fails the test unless a run gives `outputs`, bit for bit.
  void check(ImageLayout layout = ImageLayout::nhwc) const;
};

}  // namespace qref::test::webnn
