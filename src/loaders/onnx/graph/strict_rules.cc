#include "loaders/onnx/graph/strict_rules.h"

#include <algorithm>

#include "graph/expressions.h"
#include "loaders/onnx/graph/signature.h"
#include "tensor/element_type.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::onnx {
namespace {

constexpr Dim kFirstOpsetWithIntegerConstants = 9;
constexpr Dim kFirstOpsetThatCountsFromTheEnd = 11;

// Their axis could be negative from the start.
constexpr std::string_view kAlwaysCountFromTheEnd = "Gather LpNormalization OneHot Scatter TopK";

// Inputs that ONNX gives a rank, where qref takes a scalar for a list of one and the reverse.
struct RankRule {
  std::string_view operators;
  Dim first_input;
  Dim last_input;
  Dim rank;
};

constexpr RankRule kRankRules[] = {
    {"ConstantOfShape", 0, 0, 1},
    {"CenterCropPad Expand Pad Reshape Split Squeeze TopK Unsqueeze", 1, 1, 1},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
     "ReduceSumSquare",
     1, 1, 1},
    {"Slice", 1, 4, 1},
    {"Pad Resize", 3, 3, 1},
    {"Loop", 0, 1, 0},
    {"Range", 0, 2, 0},
    {"CumProd CumSum Trilu", 1, 1, 0},
    {"Clip Dropout", 1, 2, 0},
    {"Pad", 2, 2, 0},
};

bool is_among(std::string_view type, std::string_view types) {
  return std::ranges::count(split_words(types), type) > 0;
}

void check_not_negative(std::string_view role, const Dims& values, Dim opset) {
  for (const Dim value : values) require(value >= 0, "{} holds {}, expected 0 or more in opset {}", role, value, opset);
}

}  // namespace

void check_attributes_strictly(std::string_view type, const OnnxNode& node) {
  require(!node.string("auto_pad", "NOTSET").empty(),
          "auto_pad is empty, expected NOTSET, SAME_UPPER, SAME_LOWER or VALID");
  if (!node.domain.empty()) return;
  if (type == "Constant" && node.opset < kFirstOpsetWithIntegerConstants && node.tensor("value")) {
    const ElementType element = node.tensor("value").type();
    require(is_float(element), "value has type {}, expected a float in opset {}", element, node.opset);
  }
  if (node.opset >= kFirstOpsetThatCountsFromTheEnd || is_among(type, kAlwaysCountFromTheEnd)) return;
  for (const char* name : {"axis", "axes", "scan_input_axes", "scan_output_axes"})
    check_not_negative(name, node.integers(name), node.opset);
}

void check_operands_strictly(const Lowering& op, const OnnxNode& node) {
  const std::string& type = op.info().type;
  for (const RankRule& rule : kRankRules) {
    if (!is_among(type, rule.operators)) continue;
    for (Dim i = rule.first_input; i <= rule.last_input && i < node.input_count; ++i) {
      const Value input = op.optional_input(i);
      if (!input || input.rank() == rule.rank) continue;
      invalid("{} has shape {}, expected {}", node.signature->inputs()[i].name, input.shape(),
              rule.rank == 0 ? "a scalar" : "one axis");
    }
  }
  if (node.opset < kFirstOpsetThatCountsFromTheEnd && is_among(type, "Gather Scatter"))
    check_not_negative("indices", known_integers(op.input(1)), node.opset);
}

}  // namespace qref::onnx
