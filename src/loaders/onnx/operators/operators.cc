#include "loaders/onnx/operators/operators.h"

#include <algorithm>
#include <array>

#include "loaders/onnx/graph/signature.h"
#include "loaders/onnx/loader.h"
#include "loaders/onnx/transformers/operators.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::onnx {
namespace {

// The rest of the default domain.
constexpr std::string_view kNotImplemented =
    // Strings and images:
    "ImageDecoder@20 RegexFullMatch@20 StringConcat@20 StringNormalizer@10 StringSplit@20 "
    // Experiments that never entered an opset, and that ONNX's checker lets pass:
    "ATen ConstantFill DynamicSlice GRUUnit GivenTensorFill";

constexpr OperatorRow kNoLowering{};

auto families() {
  return std::array{
      generator_operators(),
      recurrent_operators(),
      detection_operators(),
      movement_operators(),
      shape_operators(),
      indexing_operators(),
      cast_operators(),
      elementwise_operators(),
      product_operators(),
      einsum_operators(),
      pool_operators(),
      reduction_operators(),
      normalization_operators(),
      resize_operators(),
      control_flow_operators(),
      activation_operators(),
      signal_operators(),
      random_operators(),
      sequence_operators(),
      sampling_operators(),
      folding_operators(),
      loss_operators(),
      counting_operators(),
      state_space_operators(),
      experimental_operators(),
      packing_operators(),
      qonnx_operators(),
      quantize_operators(),
      qlinear_elementwise_operators(),
      qlinear_pool_operators(),
      qlinear_product_operators(),
      attention_operators(),
      block_weight_operators(),
      fused_layer_operators(),
      fused_normalization_operators(),
      group_query_attention_operators(),
      multi_head_attention_operators(),
      rotation_operators(),
  };
}

}  // namespace

const OperatorRow& find_operator(std::string_view type, const std::string& domain, Dim opset) {
  if (domain.empty() && opset > kNewestOpset) {
    unsupported("the model imports opset {}, and the newest known is {}", opset, kNewestOpset);
  }
  // QONNX's domain has had two other names.
  if (constexpr std::string_view qonnx = "qonnx.custom_op.general";
      domain == "onnx.brevitas" || domain == "finn.custom_op.general") {
    return find_operator(text("{}{}", qonnx, type.substr(domain.size())), std::string(qonnx), opset);
  }
  std::vector<std::string> other_opsets;
  const auto serves = [&](std::string_view name) {
    const Versioned entry(name);
    if (entry.name != type) return false;
    other_opsets.push_back(entry.opsets());
    return entry.exists_in(opset);
  };
  for (const OperatorRows rows : families()) {
    for (const OperatorRow& row : rows) {
      if (serves(row.name)) return row;
    }
  }
  if (!domain.empty() || std::ranges::any_of(split_words(kNotImplemented), serves)) return kNoLowering;
  require(!other_opsets.empty(), "ONNX has no such operator");
  invalid("the operator is not in opset {}, only in {}", opset, other_opsets);
}

std::vector<std::string> supported_operators() {
  std::vector<std::string> names;
  for (const OperatorRows rows : families()) {
    for (const OperatorRow& row : rows) names.emplace_back(Versioned(row.name).name);
  }
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace qref::onnx
