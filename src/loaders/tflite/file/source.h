// A .tflite file as plain structs. Every index in them is in range.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/program.h"
#include "loaders/common/flatbuffer.h"

namespace qref::tflite {

/// Scales for runs of `size` elements along the last axis.
struct Blocks {
  Dim size = 0;
  Tensor scales;       ///< A constant, as [rows, blocks].
  Tensor zero_points;  ///< Absent if they are all 0.
};

struct FileTensor {
  std::string name;       ///< The file's if that is unique in the subgraph, and otherwise "tensor<index>".
  std::string type_name;  ///< In the schema, as "INT8".
  ElementType type = ElementType::undefined;
  Shape shape;       ///< As declared. It binds only inputs, constants and variables: results' shapes are computed.
  Shape open_shape;  ///< The same, with kUnknownExtent wherever a run may choose another extent.
  Tensor value;      ///< Of a constant. A sparse one has been made dense.
  bool is_sparse = false;
  bool is_variable = false;

  std::vector<float> scales;  ///< None if it is not quantized, one, or one for each index of `channel_axis`.
  Dims zero_points;           ///< As many as scales.
  Dim channel_axis = 0;
  std::optional<Blocks> blocks;

  std::string refusal;  ///< Why no operator can use it, if that is so.

  bool is_quantized() const { return !scales.empty(); }
  bool is_per_channel() const { return scales.size() > 1; }

  /// Of the whole tensor. Invalid unless it has one positive scale, and a zero point that its type can hold.
  float scale() const;
  Dim zero_point() const;
};

struct FileOperator {
  std::string type;  ///< A builtin operator's name, or the custom_code.
  bool is_custom = false;
  Dim version = 1;
  std::vector<TensorId> inputs;  ///< May hold kOmitted.
  std::vector<TensorId> outputs;
  std::vector<TensorId> intermediates;  ///< They only carry quantization.
  std::string options_table;            ///< As "Conv2DOptions".
  std::vector<Field> options;           ///< All of that table's fields. None if it is absent, or not in the schema.
  std::string custom_options;
};

struct Subgraph {
  std::string name;
  std::vector<FileTensor> tensors;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::vector<FileOperator> operators;
};

/// An entry point, with names of its own for a subgraph's inputs and outputs.
struct Signature {
  using Names = std::vector<std::pair<std::string, TensorId>>;
  std::string key;
  Dim subgraph = 0;
  Names inputs;
  Names outputs;
};

struct Source {
  std::vector<Subgraph> subgraphs;  ///< At least one.
  std::vector<Signature> signatures;
};

/// Verifies each part of the file before reading it.
Source read_source(std::string_view bytes, const Limits& limits);

}  // namespace qref::tflite
