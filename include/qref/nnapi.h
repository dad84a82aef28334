// An Android NNAPI model as plain structs, for a driver that holds one in memory. The enumerators have NNAPI's own
// names and numbers, so a static_cast converts from the NDK's or the HAL's.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "qref/export.h"
#include "qref/model.h"

namespace qref::nnapi {

enum class OperandType : std::int32_t {
  FLOAT32 = 0,
  INT32 = 1,
  UINT32 = 2,
  TENSOR_FLOAT32 = 3,
  TENSOR_INT32 = 4,
  TENSOR_QUANT8_ASYMM = 5,
  BOOL = 6,
  TENSOR_QUANT16_SYMM = 7,
  TENSOR_FLOAT16 = 8,
  TENSOR_BOOL8 = 9,
  FLOAT16 = 10,
  TENSOR_QUANT8_SYMM_PER_CHANNEL = 11,
  TENSOR_QUANT16_ASYMM = 12,
  TENSOR_QUANT8_SYMM = 13,
  TENSOR_QUANT8_ASYMM_SIGNED = 14,
  SUBGRAPH = 15,
};

enum class Lifetime : std::int32_t {
  TEMPORARY_VARIABLE = 0,
  SUBGRAPH_INPUT = 1,
  SUBGRAPH_OUTPUT = 2,
  CONSTANT_COPY = 3,
  CONSTANT_REFERENCE = 4,
  NO_VALUE = 5,
  SUBGRAPH = 6,
};

enum class OperationType : std::int32_t {
  ADD = 0,
  AVERAGE_POOL_2D = 1,
  CONCATENATION = 2,
  CONV_2D = 3,
  DEPTHWISE_CONV_2D = 4,
  DEPTH_TO_SPACE = 5,
  DEQUANTIZE = 6,
  EMBEDDING_LOOKUP = 7,
  FLOOR = 8,
  FULLY_CONNECTED = 9,
  HASHTABLE_LOOKUP = 10,
  L2_NORMALIZATION = 11,
  L2_POOL_2D = 12,
  LOCAL_RESPONSE_NORMALIZATION = 13,
  LOGISTIC = 14,
  LSH_PROJECTION = 15,
  LSTM = 16,
  MAX_POOL_2D = 17,
  MUL = 18,
  RELU = 19,
  RELU1 = 20,
  RELU6 = 21,
  RESHAPE = 22,
  RESIZE_BILINEAR = 23,
  RNN = 24,
  SOFTMAX = 25,
  SPACE_TO_DEPTH = 26,
  SVDF = 27,
  TANH = 28,
  BATCH_TO_SPACE_ND = 29,
  DIV = 30,
  MEAN = 31,
  PAD = 32,
  SPACE_TO_BATCH_ND = 33,
  SQUEEZE = 34,
  STRIDED_SLICE = 35,
  SUB = 36,
  TRANSPOSE = 37,
  ABS = 38,
  ARGMAX = 39,
  ARGMIN = 40,
  AXIS_ALIGNED_BBOX_TRANSFORM = 41,
  BIDIRECTIONAL_SEQUENCE_LSTM = 42,
  BIDIRECTIONAL_SEQUENCE_RNN = 43,
  BOX_WITH_NMS_LIMIT = 44,
  CAST = 45,
  CHANNEL_SHUFFLE = 46,
  DETECTION_POSTPROCESSING = 47,
  EQUAL = 48,
  EXP = 49,
  EXPAND_DIMS = 50,
  GATHER = 51,
  GENERATE_PROPOSALS = 52,
  GREATER = 53,
  GREATER_EQUAL = 54,
  GROUPED_CONV_2D = 55,
  HEATMAP_MAX_KEYPOINT = 56,
  INSTANCE_NORMALIZATION = 57,
  LESS = 58,
  LESS_EQUAL = 59,
  LOG = 60,
  LOGICAL_AND = 61,
  LOGICAL_NOT = 62,
  LOGICAL_OR = 63,
  LOG_SOFTMAX = 64,
  MAXIMUM = 65,
  MINIMUM = 66,
  NEG = 67,
  NOT_EQUAL = 68,
  PAD_V2 = 69,
  POW = 70,
  PRELU = 71,
  QUANTIZE = 72,
  QUANTIZED_16BIT_LSTM = 73,
  RANDOM_MULTINOMIAL = 74,
  REDUCE_ALL = 75,
  REDUCE_ANY = 76,
  REDUCE_MAX = 77,
  REDUCE_MIN = 78,
  REDUCE_PROD = 79,
  REDUCE_SUM = 80,
  ROI_ALIGN = 81,
  ROI_POOLING = 82,
  RSQRT = 83,
  SELECT = 84,
  SIN = 85,
  SLICE = 86,
  SPLIT = 87,
  SQRT = 88,
  TILE = 89,
  TOPK_V2 = 90,
  TRANSPOSE_CONV_2D = 91,
  UNIDIRECTIONAL_SEQUENCE_LSTM = 92,
  UNIDIRECTIONAL_SEQUENCE_RNN = 93,
  RESIZE_NEAREST_NEIGHBOR = 94,
  QUANTIZED_LSTM = 95,
  IF = 96,
  WHILE = 97,
  ELU = 98,
  HARD_SWISH = 99,
  FILL = 100,
  RANK = 101,
  BATCH_MATMUL = 102,
  PACK = 103,
  MIRROR_PAD = 104,
  REVERSE = 105,
};

struct Operand {
  OperandType type = OperandType::FLOAT32;
  std::vector<std::uint32_t> dimensions;  ///< 0 is an unknown extent. A tensor type with none has an unknown rank.
  float scale = 0;
  std::int32_t zero_point = 0;
  Lifetime lifetime = Lifetime::TEMPORARY_VARIABLE;

  /// Little-endian and row-major: a constant's value, or, if not empty, an input's default. Otherwise unused.
  std::vector<std::uint8_t> data;

  std::vector<float> channel_scales;  ///< Of TENSOR_QUANT8_SYMM_PER_CHANNEL: one for each index of `channel_dim`.
  std::uint32_t channel_dim = 0;
  std::uint32_t subgraph = 0;         ///< Of a SUBGRAPH operand: an index into Model::referenced.
  Place place;                        ///< For messages, if the model came from a text.
  std::optional<std::uint32_t> seed;  ///< If a text gave `data` as a random_seed, for writing it as one again.
};

struct Operation {
  OperationType type = OperationType::ADD;
  std::vector<std::uint32_t> inputs;  ///< Indexes into Subgraph::operands.
  std::vector<std::uint32_t> outputs;
  Place place;
};

struct Subgraph {
  std::vector<Operand> operands;
  std::vector<Operation> operations;  ///< In any order that has no cycle.
  std::vector<std::uint32_t> input_indexes;
  std::vector<std::uint32_t> output_indexes;
};

struct Model {
  Subgraph main;
  std::vector<Subgraph> referenced;
  bool is_relaxed = false;  ///< Lets a device compute float32 as float16. diff() then allows for that.
};

/// Checks and copies `model`, which need not outlive the call. The tensors are named input<k> and output<k> by their
/// positions in the main subgraph's lists, and otherwise operand<index>.
QREF_API Result<qref::Model> load(const Model& model, const LoadOptions& options = {}) noexcept;

}  // namespace qref::nnapi
