#include "loaders/tflite/file/writer.h"

#include <algorithm>

#include "loaders/tflite/file/codes.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::tflite {
namespace {

// The file is put together as the JSON that binary_of() reads.

template <class Range, class Write>
std::string list_json(const Range& range, Write write) {
  std::string json = "[";
  for (const auto& entry : range) json += write(entry) + ",";
  return json + "]";
}

std::string string_json(std::string_view bytes) {
  std::string json = "\"";
  for (const char c : bytes)
    json += is_alphanumeric(c) ? std::string(1, c) : text("\\x{:02x}", static_cast<std::uint8_t>(c));
  return json + "\"";
}

std::string bytes_json(std::string_view bytes) {
  return list_json(bytes, [](unsigned char byte) { return std::to_string(byte); });
}

// Each has the shortest digits that read back as the same float.
std::string reals_json(const std::vector<float>& reals) {
  return list_json(reals, [](float real) { return text("{}", real); });
}

std::string ids_json(const std::vector<TensorId>& ids) { return printable(Dims(ids.begin(), ids.end())); }

std::string value_json(const Field& field) {
  switch (field.kind) {
    case Field::number: return text("{}", field.numbers[0]);
    case Field::integers: return printable(field.numbers);
    case Field::real: return text("{}", field.reals[0]);
    case Field::floats: return reals_json(field.reals);
    case Field::bytes: return bytes_json(field.text);
    case Field::word: break;
  }
  return field.numbers.empty() ? string_json(field.text) : text("{}", field.numbers[0]);
}

class Writer {
 public:
  std::string model_json(const std::vector<Subgraph>& subgraphs) {
    const std::string graphs = list_json(subgraphs, [&](const Subgraph& graph) { return subgraph_json(graph); });
    return text("{{version: 3, operator_codes: [{}], subgraphs: {}, description: \"qref\", buffers: [{}]}}", codes_,
                graphs, buffers_);
  }

 private:
  std::string subgraph_json(const Subgraph& graph) {
    std::vector<FileTensor> tensors = graph.tensors;
    std::vector<std::string> listed;
    // Blockwise scales become further tensors at the end.
    const auto add_constant = [&](const Tensor& value) -> Dim {
      if (!value) return kOmitted;
      tensors.push_back(
          {"", std::string(tensor_type(value.type())), value.type(), value.shape(), value.shape(), value});
      return std::ssize(tensors) - 1;
    };
    while (listed.size() < tensors.size()) {
      std::string details;
      if (const std::optional<Blocks> blocks = tensors[listed.size()].blocks) {
        const Dim scales = add_constant(blocks->scales);
        details = text("details_type: BlockwiseQuantization, details: {{scales: {}, zero_points: {}, block_size: {}}}",
                       scales, add_constant(blocks->zero_points), blocks->size);
      }
      listed.push_back(tensor_json(tensors[listed.size()], details));
    }
    return text("{{name: {}, tensors: [{}], inputs: {}, outputs: {}, operators: {}}}", string_json(graph.name), listed,
                ids_json(graph.inputs), ids_json(graph.outputs),
                list_json(graph.operators, [&](const FileOperator& op) { return operator_json(op); }));
  }

  std::string tensor_json(const FileTensor& tensor, const std::string& details) {
    std::string fields = text("name: {}, type: {}, shape: {}, has_rank: true, is_variable: {}",
                              string_json(tensor.name), tensor.type_name, tensor.shape, tensor.is_variable);
    if (tensor.open_shape != tensor.shape) fields += text(", shape_signature: {}", tensor.open_shape);
    if (tensor.value) {
      fields += text(", buffer: {}", buffers_.size());
      buffers_.push_back(text("{{data: {}}}", bytes_json(pack(tensor.value))));
    }
    if (tensor.is_quantized() || !details.empty()) {
      fields += text(", quantization: {{scale: {}, zero_point: {}, quantized_dimension: {}, {}}}",
                     reals_json(tensor.scales), tensor.zero_points, tensor.channel_axis, details);
    }
    return "{" + fields + "}";
  }

  Dim opcode_index(const FileOperator& op) {
    constexpr Dim kLargestNarrowCode = 127;
    const Dim code = op.is_custom ? kCustomCode : operator_code(op.type);
    const std::string json =
        text("{{deprecated_builtin_code: {}, builtin_code: {}, version: {}{}}}", std::min(code, kLargestNarrowCode),
             code, op.version, op.is_custom ? ", custom_code: " + string_json(op.type) : "");
    const Dim index = std::ranges::find(codes_, json) - codes_.begin();
    if (index == std::ssize(codes_)) codes_.push_back(json);
    return index;
  }

  std::string operator_json(const FileOperator& op) {
    std::string fields =
        text("opcode_index: {}, inputs: {}, outputs: {}", opcode_index(op), ids_json(op.inputs), ids_json(op.outputs));
    if (!op.intermediates.empty()) fields += ", intermediates: " + ids_json(op.intermediates);
    if (!op.custom_options.empty()) fields += ", custom_options: " + bytes_json(op.custom_options);
    if (!op.options.empty()) {
      std::string options;
      for (const Field& field : op.options) {
        if (field.name != "quant_spec" || !field.text.empty())
          options += text("{}: {},", field.name, value_json(field));
      }
      const bool is_second_series = op.options_table == "StableHLOCompositeOptions";
      fields += text(", {0}_type: {1}, {0}: {{{2}}}", is_second_series ? "builtin_options_2" : "builtin_options",
                     op.options_table, options);
    }
    return "{" + fields + "}";
  }

  std::vector<std::string> codes_;
  std::vector<std::string> buffers_{"{}"};  // Tensors with no data name the first.
};

}  // namespace

std::string file_of(const std::vector<Subgraph>& subgraphs) {
  return binary_of(schema(), Writer().model_json(subgraphs));
}

}  // namespace qref::tflite
