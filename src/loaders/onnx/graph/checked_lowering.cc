#include "loaders/onnx/graph/checked_lowering.h"

namespace qref::onnx {

void CheckedLowering::operator()(Lowering& op) const {
  ElementTypes types;
  for (Dim i = 0; i < node->input_count; ++i) {
    const Value input = op.optional_input(i);
    types.push_back(input ? input.type() : ElementType::undefined);
  }
  node->signature->check_types(types, {});
  lower(op, *node);
}

std::shared_ptr<const OnnxNode> node_of(const Operation& operation) {
  const auto* lowering = operation.lower.target<CheckedLowering>();
  return lowering == nullptr ? nullptr : lowering->node;
}

}  // namespace qref::onnx
