#include "loaders/nnapi/codes.h"

#include <algorithm>
#include <array>

#include "tensor/error.h"

namespace qref::nnapi {
namespace {

using E = ElementType;

// Each list is in the order of NNAPI's codes.
constexpr std::array<TypeFacts, 16> kTypes{{
    {"FLOAT32", E::float32, TypeFacts::scalar},
    {"INT32", E::int32, TypeFacts::scalar},
    {"UINT32", E::uint32, TypeFacts::scalar},
    {"TENSOR_FLOAT32", E::float32, TypeFacts::plain},
    {"TENSOR_INT32", E::int32, TypeFacts::plain},
    {"TENSOR_QUANT8_ASYMM", E::uint8, TypeFacts::asymmetric},
    {"BOOL", E::boolean, TypeFacts::scalar},
    {"TENSOR_QUANT16_SYMM", E::int16, TypeFacts::symmetric},
    {"TENSOR_FLOAT16", E::float16, TypeFacts::plain},
    {"TENSOR_BOOL8", E::boolean, TypeFacts::plain},
    {"FLOAT16", E::float16, TypeFacts::scalar},
    {"TENSOR_QUANT8_SYMM_PER_CHANNEL", E::int8, TypeFacts::per_channel},
    {"TENSOR_QUANT16_ASYMM", E::uint16, TypeFacts::asymmetric},
    {"TENSOR_QUANT8_SYMM", E::int8, TypeFacts::symmetric},
    {"TENSOR_QUANT8_ASYMM_SIGNED", E::int8, TypeFacts::asymmetric},
    {"SUBGRAPH", E::undefined, TypeFacts::scalar},
}};

constexpr std::array<std::string_view, 7> kLifetimes{
    "TEMPORARY_VARIABLE", "SUBGRAPH_INPUT", "SUBGRAPH_OUTPUT", "CONSTANT_COPY",
    "CONSTANT_REFERENCE", "NO_VALUE",       "SUBGRAPH"};

// clang-format off
constexpr std::array<std::string_view, kOperationCount> kOperations{
    "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "DEPTH_TO_SPACE", "DEQUANTIZE",
    "EMBEDDING_LOOKUP", "FLOOR", "FULLY_CONNECTED", "HASHTABLE_LOOKUP", "L2_NORMALIZATION", "L2_POOL_2D",
    "LOCAL_RESPONSE_NORMALIZATION", "LOGISTIC", "LSH_PROJECTION", "LSTM", "MAX_POOL_2D", "MUL", "RELU", "RELU1",
    "RELU6", "RESHAPE", "RESIZE_BILINEAR", "RNN", "SOFTMAX", "SPACE_TO_DEPTH", "SVDF", "TANH", "BATCH_TO_SPACE_ND",
    "DIV", "MEAN", "PAD", "SPACE_TO_BATCH_ND", "SQUEEZE", "STRIDED_SLICE", "SUB", "TRANSPOSE", "ABS", "ARGMAX",
    "ARGMIN", "AXIS_ALIGNED_BBOX_TRANSFORM", "BIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_RNN",
    "BOX_WITH_NMS_LIMIT", "CAST", "CHANNEL_SHUFFLE", "DETECTION_POSTPROCESSING", "EQUAL", "EXP", "EXPAND_DIMS",
    "GATHER", "GENERATE_PROPOSALS", "GREATER", "GREATER_EQUAL", "GROUPED_CONV_2D", "HEATMAP_MAX_KEYPOINT",
    "INSTANCE_NORMALIZATION", "LESS", "LESS_EQUAL", "LOG", "LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR", "LOG_SOFTMAX",
    "MAXIMUM", "MINIMUM", "NEG", "NOT_EQUAL", "PAD_V2", "POW", "PRELU", "QUANTIZE", "QUANTIZED_16BIT_LSTM",
    "RANDOM_MULTINOMIAL", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_SUM",
    "ROI_ALIGN", "ROI_POOLING", "RSQRT", "SELECT", "SIN", "SLICE", "SPLIT", "SQRT", "TILE", "TOPK_V2",
    "TRANSPOSE_CONV_2D", "UNIDIRECTIONAL_SEQUENCE_LSTM", "UNIDIRECTIONAL_SEQUENCE_RNN", "RESIZE_NEAREST_NEIGHBOR",
    "QUANTIZED_LSTM", "IF", "WHILE", "ELU", "HARD_SWISH", "FILL", "RANK", "BATCH_MATMUL", "PACK", "MIRROR_PAD",
    "REVERSE",
};
// clang-format on

template <class List, class Code>
const auto& entry(const List& list, Code code, std::string_view what) {
  const auto index = static_cast<Dim>(code);
  require(index >= 0 && index < std::ssize(list), "{} is no {} of NNAPI: they run from 0 to {}", index, what,
          list.size() - 1);
  return list[index];
}

}  // namespace

const TypeFacts& facts(OperandType type) { return entry(kTypes, type, "operand type"); }
std::string_view name_of(OperandType type) { return facts(type).name; }
std::string_view name_of(Lifetime lifetime) { return entry(kLifetimes, lifetime, "lifetime"); }
std::string_view name_of(OperationType type) { return entry(kOperations, type, "operation type"); }

std::optional<OperandType> operand_type_named(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &TypeFacts::name);
  if (found == kTypes.end()) return std::nullopt;
  return static_cast<OperandType>(found - kTypes.begin());
}

}  // namespace qref::nnapi
