#include "loaders/tflite/models.h"

#include <algorithm>

#include "loaders/common/flatbuffer.h"
#include "loaders/tflite/file/codes.h"
#include "loaders/tflite/table.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test {
namespace {

std::string declaration(const std::string& name, ElementType type, Shape shape, Scaled quantization) {
  const Shape signature = shape;
  std::ranges::replace(shape, -1, 1);
  std::vector<std::string> scales;
  for (const float scale : quantization.scales) scales.push_back(text("{}", scale));
  quantization.zero_points.resize(scales.size());
  return text(
      "name: \"{}\", type: {}, shape: {}, shape_signature: {}, "
      "quantization: {{scale: [{}], zero_point: {}, quantized_dimension: {}}}",
      name, tflite::tensor_type(type), shape, signature, scales, quantization.zero_points, quantization.axis);
}

}  // namespace

Dim TfliteModel::tensor(const std::string& fields) {
  graphs_.back().tensors.push_back("{" + fields + "}");
  return std::ssize(graphs_.back().tensors) - 1;
}

Dim TfliteModel::buffer(const std::string& bytes) {
  Dims numbers;
  for (const char byte : bytes) numbers.push_back(static_cast<unsigned char>(byte));
  buffers_.push_back(text("{{data: {}}}", numbers));
  return std::ssize(buffers_) - 1;
}

Dim TfliteModel::outside_buffer(Dim offset, Dim size) {
  buffers_.push_back(text("{{offset: {}, size: {}}}", offset, size));
  return std::ssize(buffers_) - 1;
}

Dim TfliteModel::input(const std::string& name, ElementType type, const Shape& shape, const Scaled& quantization) {
  return graphs_.back().inputs.emplace_back(tensor(declaration(name, type, shape, quantization)));
}

Dim TfliteModel::constant(const Tensor& value, const Scaled& quantization) {
  return tensor(
      text("{}, buffer: {}", declaration("", value.type(), value.shape(), quantization), buffer(pack(value))));
}

Dim TfliteModel::variable(const std::string& name, ElementType type, const Shape& shape, const Scaled& quantization) {
  return tensor(declaration(name, type, shape, quantization) + ", is_variable: true");
}

Dim TfliteModel::result(const std::string& name, ElementType type, const Scaled& quantization, const Shape& declared) {
  return tensor(declaration(name, type, declared, quantization));
}

Dim TfliteModel::output(const std::string& name, ElementType type, const Scaled& quantization) {
  return graphs_.back().outputs.emplace_back(result(name, type, quantization));
}

void TfliteModel::list_output(Dim tensor) { graphs_.back().outputs.push_back(tensor); }

void TfliteModel::add(const std::string& name, const Dims& inputs, const Dims& outputs, const std::string& options,
                      const std::string& more) {
  std::string fields = text("opcode_index: {}, inputs: {}, outputs: {}, ", codes_.size(), inputs, outputs);
  const Dim code = tflite::operator_code(name);
  codes_.push_back(text("{{deprecated_builtin_code: {}, builtin_code: {}, custom_code: \"{}\"}}",
                        std::min<Dim>(code, 127), code, code == tflite::kCustomCode ? name : ""));
  if (!options.empty()) {
    REQUIRE(tflite::find_row(name) != nullptr);
    fields +=
        text("{0}_type: {1}, {0}: {{{2}}}, ", name.starts_with("STABLEHLO") ? "builtin_options_2" : "builtin_options",
             tflite::find_row(name)->options, options);
  }
  graphs_.back().operators.push_back("{" + fields + more + "}");
}

std::string TfliteModel::bytes(const std::string& more) const {
  std::vector<std::string> graphs;
  for (const Graph& graph : graphs_) {
    graphs.push_back(text("{{tensors: [{}], operators: [{}], inputs: {}, outputs: {}}}", graph.tensors, graph.operators,
                          graph.inputs, graph.outputs));
  }
  const std::string json =
      text("{{version: 3, operator_codes: [{}], subgraphs: [{}], buffers: [{}], {}}}", codes_, graphs, buffers_, more);
  std::string file;
  const Status status = status_of([&] { file = binary_of(tflite::schema(), json); });
  INFO(status.reason);
  REQUIRE(status.ok());
  return file;
}

Result<std::vector<Tensor>> try_operator(const std::string& name, const std::vector<Operand>& operands,
                                         const std::vector<ElementType>& output_types, const std::string& options,
                                         const Scaled& output_quantization, const std::string& arithmetic) {
  TfliteModel model;
  const Tensor& x = operands.at(0).value;
  Dims inputs{model.input("x", x.type(), x.shape(), operands[0].quantization)};
  for (std::size_t k = 1; k < operands.size(); ++k) {
    inputs.push_back(operands[k].value ? model.constant(operands[k].value, operands[k].quantization) : -1);
  }
  Dims outputs;
  for (const ElementType type : output_types) {
    outputs.push_back(model.output(text("y{}", outputs.size()), type, output_quantization));
  }
  model.add(name, inputs, outputs, options);
  return try_model(model.bytes(), {{"x", x}}, arithmetic);
}

Tensor run_operator(const std::string& name, const std::vector<Operand>& operands, ElementType output_type,
                    const std::string& options, const Scaled& output_quantization, const std::string& arithmetic) {
  const auto result = try_operator(name, operands, {output_type}, options, output_quantization, arithmetic);
  INFO(name << ": " << result.status().reason);
  REQUIRE(result.ok());
  return result->at(0);
}

}  // namespace qref::test
