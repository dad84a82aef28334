#include "loaders/onnx/qdq/group.h"

#include <algorithm>
#include <set>

#include "arithmetic/curve_table.h"
#include "loaders/onnx/graph/checked_lowering.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

constexpr GroupedOperator curve(std::string_view type, std::string_view name, SiteKind kind = SiteKind::curve) {
  if (!is_curve_name(name)) internal_error("kCurveNames lacks {}", name);  // It does not compile then.
  return {type, Form::curve, kind, name};
}
constexpr GroupedOperator move(std::string_view type) { return {type, Form::move, SiteKind::rescale}; }
constexpr GroupedOperator selection(std::string_view type) { return {type, Form::select, SiteKind::rescale}; }

constexpr GroupedOperator kOperators[] = {
    {"Conv", Form::convolution, SiteKind::convolution},
    {"ConvTranspose", Form::transposed_convolution, SiteKind::convolution},
    {"MatMul", Form::matrix_product, SiteKind::matrix_product},
    {"Gemm", Form::gemm, SiteKind::fully_connected},
    {"Add", Form::add, SiteKind::add},
    {"Sub", Form::subtract, SiteKind::add},
    {"Mul", Form::multiply, SiteKind::multiply},
    {"AveragePool", Form::average_pool, SiteKind::average_pool},
    {"GlobalAveragePool", Form::global_average_pool, SiteKind::mean},
    {"ReduceMean", Form::mean, SiteKind::mean},
    {"Softmax", Form::softmax, SiteKind::softmax},
    {"Resize", Form::resize, SiteKind::resize},
    {"Relu", Form::clamp, SiteKind::activation},
    {"Clip", Form::clamp, SiteKind::activation},
    {"QuantizeLinear", Form::rescale, SiteKind::rescale},

    curve("Sigmoid", "sigmoid", SiteKind::saturating_curve),
    curve("Tanh", "tanh", SiteKind::saturating_curve),
    curve("Elu", "elu", SiteKind::saturating_curve),
    curve("LeakyRelu", "leaky-relu", SiteKind::activation),
    curve("ThresholdedRelu", "thresholded-relu", SiteKind::activation),
    curve("HardSigmoid", "hard-sigmoid", SiteKind::activation),
    curve("Abs", "abs", SiteKind::activation),
    curve("Neg", "negate", SiteKind::activation),
    curve("Celu", "celu"),
    curve("Cos", "cos"),
    curve("Erf", "erf"),
    curve("Exp", "exp"),
    curve("Gelu", "gelu"),
    curve("HardSwish", "hard-swish"),
    curve("Log", "log"),
    curve("Mish", "mish"),
    curve("Reciprocal", "reciprocal"),
    curve("Selu", "selu"),
    curve("Sin", "sin"),
    curve("Softplus", "softplus"),
    curve("Softsign", "softsign"),
    curve("Sqrt", "sqrt"),
    curve("Swish", "swish"),

    move("DepthToSpace"),
    move("Expand"),
    move("Flatten"),
    move("Gather"),
    move("GatherElements"),
    move("GatherND"),
    move("GlobalMaxPool"),
    move("Identity"),
    move("MaxPool"),
    move("Reshape"),
    move("Slice"),
    move("SpaceToDepth"),
    move("Squeeze"),
    move("Tile"),
    move("Transpose"),
    move("Unsqueeze"),

    selection("Concat"),
    selection("Max"),
    selection("Min"),
    selection("Pad"),
    selection("ReduceMax"),
    selection("ReduceMin"),
    selection("Split"),
    selection("Where"),
};

}  // namespace

const GroupedOperator* grouped_operator(const Operation& operation) {
  if (node_of(operation) == nullptr) return nullptr;
  const auto* found =
      std::ranges::find_if(kOperators, [&](const GroupedOperator& row) { return has_type(&operation, row.type); });
  return found == std::end(kOperators) ? nullptr : found;
}

bool has_type(const Operation* operation, std::string_view type) {
  constexpr std::string_view kDomain = "com.microsoft.";
  if (operation == nullptr) return false;
  const std::string_view given = operation->info.type;
  return given == type || (given.starts_with(kDomain) && given.substr(kDomain.size()) == type);
}

TensorId input_of(const Operation& operation, std::size_t index) {
  return index < operation.inputs.size() ? operation.inputs[index] : kOmitted;
}

Operations Group::replaced() const {
  Operations members{middle};
  if (bias_add != nullptr) members.push_back(bias_add);
  members.insert(members.end(), tail.begin(), tail.end());
  if (quantizer != nullptr && quantizer != middle) members.push_back(quantizer);
  return members;
}

std::vector<TensorId> Group::inputs() const {
  std::vector<TensorId> ids;
  std::set<TensorId> seen{kOmitted};
  const auto add = [&](TensorId id) {
    if (seen.insert(id).second) ids.push_back(id);
  };
  const auto add_dequantizer = [&](const Operation& dequantizer) {
    add(dequantizer.outputs[0]);
    std::ranges::for_each(dequantizer.inputs, add);
  };
  std::set<std::size_t> positions;
  for (const GroupOperand& operand : operands) {
    positions.insert(operand.position);
    add_dequantizer(*operand.dequantizer);
    for (const Operation* member : operand.moves) std::for_each(member->inputs.begin() + 1, member->inputs.end(), add);
  }
  if (bias.dequantizer != nullptr) add_dequantizer(*bias.dequantizer);
  for (const Operation* member : replaced()) {
    for (std::size_t k = 0; k < member->inputs.size(); ++k) {
      if (member != middle || !positions.contains(k)) add(member->inputs[k]);
    }
    seen.insert(member->outputs.begin(), member->outputs.end());
  }
  return ids;
}

Site Group::site() const {
  const Operation& typed = quantizer != nullptr ? *quantizer : *middle;
  return {row->kind, literal->tensors[typed.first_output()].info.type};
}

}  // namespace qref::onnx
