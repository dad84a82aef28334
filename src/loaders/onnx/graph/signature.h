// Checking a node against its operator's signature, which operators.h spells.
#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "loaders/onnx/operators/operators.h"

namespace qref::onnx {

/// "name", "name@first" or "name@first-last".
struct Versioned {
  explicit Versioned(std::string_view spelling);

  bool exists_in(Dim opset) const { return first <= opset && opset <= last; }
  std::string opsets() const;  ///< "opsets from 13", "opsets 7 to 9".

  std::string_view name;
  Dim first = 1;
  Dim last = std::numeric_limits<Dim>::max();
};

using ElementTypes = std::vector<ElementType>;

/// One row's signature in one opset.
class Signature {
 public:
  Signature(const OperatorRow& row, Dim opset);

  void check_operands(const std::vector<TensorId>& inputs, const std::vector<TensorId>& outputs) const;
  void check_attributes(const Attributes& attributes) const;

  /// Checks the types that are not undefined, and gives the outputs' types as far as they follow from those.
  ElementTypes check_types(const ElementTypes& inputs, ElementTypes outputs) const;

  struct Operand {
    std::string_view name;
    std::string_view variable;  ///< Empty if it has none.
    ElementTypes types;
    bool optional = false;
    bool variadic = false;
  };

  struct AttributeRule {
    std::string_view name;
    std::string_view kind;
    std::vector<std::string> choices;  ///< The values that a string attribute may have. Empty for any.
    bool required = false;
  };

  const std::vector<Operand>& inputs() const { return inputs_; }
  const std::vector<Operand>& outputs() const { return outputs_; }
  const std::vector<AttributeRule>& attributes() const { return attributes_; }

 private:
  Dim opset_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  std::vector<AttributeRule> attributes_;
};

}  // namespace qref::onnx
