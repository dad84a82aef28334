#include "loaders/onnx/graph/scale_operands.h"

#include "loaders/onnx/graph/checked_lowering.h"
#include "tensor/words.h"

namespace qref::onnx {
namespace {

// The operand that the operator's signature calls `name`, in either case.
TensorId operand_named(const std::string& name, const Operation& operation, const Signature& signature) {
  const auto among = [&](const std::vector<Signature::Operand>& operands, const std::vector<TensorId>& ids) {
    for (std::size_t k = 0; k < std::min(operands.size(), ids.size()); ++k) {
      if (lower_case(operands[k].name) == name) return ids[k];
    }
    return kOmitted;
  };
  const TensorId input = among(signature.inputs(), operation.inputs);
  return input != kOmitted ? input : among(signature.outputs(), operation.outputs);
}

// Which axis of the operand `name` has a scale for each index, if there are several.
Dim scale_axis(std::string_view type, std::string_view name, const OnnxNode& node) {
  if (type == "QLinearConv" || type == "com.microsoft.QLinearConv") return 0;
  if (type == "QLinearMatMul") return name == "a" ? -2 : -1;
  if (type == "com.microsoft.QGemm") return node.integer("transB", 0) != 0 ? 0 : 1;
  return node.integer("axis", 1);
}

}  // namespace

std::vector<ScaleOperands> find_scale_operands(const Program& program) {
  std::vector<ScaleOperands> found;
  for (const Operation& operation : program.operations) {
    const std::shared_ptr<const OnnxNode> node = node_of(operation);
    if (node == nullptr) continue;
    const Signature& signature = *node->signature;
    // Every such operator has operands <name>, <name>_scale and <name>_zero_point.
    for (const auto* operands : {&signature.inputs(), &signature.outputs()}) {
      for (const Signature::Operand& operand : *operands) {
        if (!operand.name.ends_with("_scale")) continue;
        const std::string name = lower_case(operand.name.substr(0, operand.name.rfind('_')));
        const auto id = [&](const char* role) { return operand_named(name + role, operation, signature); };
        if (id("") == kOmitted || id("_scale") == kOmitted) continue;
        found.push_back({id(""), id("_scale"), id("_zero_point"), scale_axis(operation.info.type, name, *node),
                         node->integer("block_size", 0)});
      }
    }
    if (operation.info.type != "com.microsoft.QLinearConcat") continue;
    // The output's scale and zero point, and then each input with its own.
    const std::vector<TensorId>& ids = operation.inputs;
    for (std::size_t k = 2; k + 2 < ids.size(); k += 3) {
      if (ids[k] != kOmitted && ids[k + 1] != kOmitted) found.push_back({ids[k], ids[k + 1], ids[k + 2]});
    }
  }
  return found;
}

}  // namespace qref::onnx
