// Building small .tflite files.
#pragma once

#include <string>
#include <vector>

#include "support/helpers.h"

namespace qref::test {

/// A tensor's quantization. Zero points that are left out are 0.
struct Scaled {
  std::vector<float> scales;
  Dims zero_points;
  Dim axis = 0;
};

inline Scaled scaled(float scale, Dim zero_point = 0) { return {{scale}, {zero_point}}; }

/// Each function that adds a tensor gives its index in the current subgraph.
class TfliteModel {
 public:
  TfliteModel() : graphs_(1) {}

  /// An extent of -1 is open.
  Dim input(const std::string& name, ElementType type, const Shape& shape, const Scaled& quantization = {});
  Dim constant(const Tensor& value, const Scaled& quantization = {});
  Dim variable(const std::string& name, ElementType type, const Shape& shape, const Scaled& quantization = {});

  /// A result, or one of an operator's intermediates.
  Dim result(const std::string& name, ElementType type, const Scaled& quantization = {}, const Shape& declared = {});

  /// A result that is also the subgraph's next output.
  Dim output(const std::string& name, ElementType type, const Scaled& quantization = {});
  void list_output(Dim tensor);

  /// Any tensor, from the fields of its table in JSON. buffer() gives the number for its `buffer`.
  Dim tensor(const std::string& fields);
  Dim buffer(const std::string& bytes);
  Dim outside_buffer(Dim offset, Dim size);  ///< Its bytes are for the caller to append to the file.

  /// `options` are fields of the operator's table, as "stride_w: 1, padding: VALID". If empty, there is no table.
  /// `more` are further fields of the operator itself, as "intermediates: [3, 4]". An input of -1 is omitted.
  void add(const std::string& name, const Dims& inputs, const Dims& outputs, const std::string& options = {},
           const std::string& more = {});

  /// What is added from now on belongs to the next subgraph.
  void begin_subgraph() { graphs_.emplace_back(); }

  /// `more` are further fields of the model.
  std::string bytes(const std::string& more = {}) const;

 private:
  struct Graph {
    std::vector<std::string> tensors;
    std::vector<std::string> operators;
    Dims inputs;
    Dims outputs;
  };

  std::vector<Graph> graphs_;
  std::vector<std::string> codes_;
  std::vector<std::string> buffers_{"{}"};
};

/// An operand of try_operator(). An absent tensor is an omitted input.
struct Operand {
  Operand(Tensor tensor = {}, Scaled scaled = {}) : value(std::move(tensor)), quantization(std::move(scaled)) {}

  Tensor value;
  Scaled quantization;
};

/// Runs a model of one operator, whose first operand is an input and whose others are constants.
Result<std::vector<Tensor>> try_operator(const std::string& name, const std::vector<Operand>& operands,
                                         const std::vector<ElementType>& output_types, const std::string& options = {},
                                         const Scaled& output_quantization = {}, const std::string& arithmetic = {});

/// The same for one output. Fails the test unless the run is ok.
Tensor run_operator(const std::string& name, const std::vector<Operand>& operands, ElementType output_type,
                    const std::string& options = {}, const Scaled& output_quantization = {},
                    const std::string& arithmetic = {});

}  // namespace qref::test
